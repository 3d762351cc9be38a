# A Ray cluster on machines of your own that you can reach over SSH. Fill in the four marked values, then:
#
#   python -m build --wheel
#   ray up cluster-ssh.yaml
#   ray submit cluster-ssh.yaml examples/submit.py
#   ray down cluster-ssh.yaml
#
# Each machine needs rsync and the same release of Python 3.14. docs/guides/cluster.md says what is changed on them.
cluster_name: rllib-novelty

provider:
  type: local
  head_ip: 192.0.2.1                # yours
  worker_ips: [192.0.2.2]           # yours

auth:
  ssh_user: researcher              # yours
  ssh_private_key: ~/.ssh/id_ed25519  # yours. It is copied to the head, which logs in to the workers with it

file_mounts:
  ~/rllib-novelty/wheels: ./dist

setup_commands:
  - test -d ~/rllib-novelty/venv/lib/python3.14 || python3.14 -m venv --clear ~/rllib-novelty/venv
  # Ray runs `ray` and `python` in a shell that has read this file.
  - grep -qs rllib-novelty/venv ~/.bashrc || echo 'export PATH=~/rllib-novelty/venv/bin:$PATH' >> ~/.bashrc
  # For machines with a GPU, leave the index out.
  - python -m pip install torch==2.16.0 --index-url https://download.pytorch.org/whl/cpu
  - python -m pip install "$(ls -t ~/rllib-novelty/wheels/*.whl | head -n 1)[cluster,overcooked]"
  - python -m pip install --no-deps overcooked-ai==1.1.0
  # A rebuilt wheel has the same version, and pip would keep the old one.
  - python -m pip install --force-reinstall --no-deps "$(ls -t ~/rllib-novelty/wheels/*.whl | head -n 1)"

head_start_ray_commands:
  - ray stop
  # Ray's newer autoscaler, which `ray up` turns on, never starts the workers of this provider.
  - >-
    RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
