"""Find out which novelty bonus makes a team of independent learners coordinate.

`__init__.pyi` lists the public names. Each loads on first use, so that importing the package imports no Ray.
"""

import sys

import lazy_loader

from rllib_novelty.upgrade.pickles import MovedModules

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
sys.meta_path.append(MovedModules())
