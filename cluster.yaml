# A Ray cluster on AWS that grows from no workers as trials queue, and shrinks again. docs/guides/cluster.md has the steps.
#
#   python -m build --wheel            # puts this package in dist/
#   ray up cluster.yaml                # also makes a token for the cluster, and takes it to every node
#   ray submit cluster.yaml examples/submit.py -- --out s3://YOUR-BUCKET/pass
cluster_name: rllib-novelty
max_workers: 18
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py314-cpu
  container_name: ray

head_node_type: head
available_node_types:
  # The head runs the driver, which writes all results. Storage shared with other machines is an s3:// URI
  # after --out, which the role that `ray up` gives the head may write to.
  head:
    resources: {CPU: 0}
    max_workers: 0
    node_config:
      InstanceType: m6i.xlarge
      # An image of your region with Docker and NVIDIA's driver. docs/guides/cluster.md has the command that fills it in.
      # The head may not look one up, and Ray's default is Ubuntu 18.04, whose driver is too old for torch's CUDA 13.
      ImageId: &image ami-FILL-IN
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  # A trial takes one core. Spot instances suit, since a lost trial goes on from a few seconds before.
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      BlockDeviceMappings: *disk
  # Started only for trials that set num_gpus.
  gpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 4, GPU: 1}
    docker:
      worker_image: rayproject/ray:2.61.0-py314-gpu
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
    # These take the place of setup_commands below.
    worker_setup_commands:
      - pip install torch==2.16.0
      - &install pip install "$(ls -t /home/ray/wheels/rllib_novelty-*.whl | head -n 1)[cluster,overcooked]"
      - &overcooked pip install --no-deps overcooked-ai==1.1.0
      # A rebuilt wheel has the same version, and pip would keep the old one.
      - &renew pip install --force-reinstall --no-deps "$(ls -t /home/ray/wheels/rllib_novelty-*.whl | head -n 1)"

file_mounts:
  /home/ray/wheels: ./dist

setup_commands:
  - pip install torch==2.16.0 --index-url https://download.pytorch.org/whl/cpu
  - *install
  - *overcooked
  - *renew
  # Optional, for smac/. Install StarCraft II and smacv2's maps (docs/reference/environments.md), add
  # `/home/ray/StarCraftII: ~/StarCraftII` to file_mounts, and take the # off these lines.
  # - pip install portpicker pygame-ce s2clientprotocol websocket-client
  # - pip install --no-deps pysc2==4.0.0 git+https://github.com/oxwhirl/smacv2.git@577ab5a2cff2391f8df582da5731ea9cd6adf3c6
  # - echo 'export PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=python SC2PATH=~/StarCraftII' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
