"""All that is known of earlier formats. What was stored is turned into today's form once, as it is read.

The rest of the package calls these functions where it reads a file, and knows only today's format.
"""

FORMAT = 5
