"""`lab.py FOLDER` runs `ray up`, `ray submit` and `ray down` with cluster-ssh.yaml, against two real sshd.

Each of the two machines has its own processes, network, /tmp and home, and a virtual cable joins them. They have no
way to a package index, so their environments borrow the tests' packages. Run it only through `in_namespaces`.
"""

import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil

folder, root = Path(sys.argv[1]), Path(__file__).parents[3]
ADDRESSES = {"head": "192.0.2.1", "worker": "192.0.2.2"}  # as in the cluster file


def shell(script, **options):
    return subprocess.run(["bash", "-ec", script], check=True, **options)


def own_files(own):
    """Commands that give a machine `own` as its /srv, and a new /tmp. A clone in /tmp stays in view."""
    commands = [f"mount --bind {own} /srv"]
    if root.is_relative_to("/tmp"):
        clone = shlex.quote(str(root))
        commands += [f"mkdir -p /srv{clone}", f"mount --bind {clone} /srv{clone}"]
    return "; ".join([*commands, "mount --rbind /srv/tmp /tmp"])


def machine(name):
    """Starts its sshd, which runs as the one user, `researcher`, and returns that process."""
    own = folder / name
    venv = own / "home/researcher/rllib-novelty/venv"
    shell(f"{shlex.quote(sys.executable)} -m venv --without-pip {venv}; mkdir {own}/tmp")
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (venv / "bin/ray").write_text(
        "#!/srv/home/researcher/rllib-novelty/venv/bin/python\nfrom ray.scripts.scripts import main\nmain()\n"
    )
    (venv / "bin/ray").chmod(0o755)
    home = own / "home/researcher"
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # where this exists, Ray asks no cloud where it is
    (home / ".bashrc").write_text(
        "export PIP_NO_INDEX=1 PIP_CONFIG_FILE=/dev/null RAY_USAGE_STATS_ENABLED=0 "
        f"PYTHONPATH={root}/tests/support/startup "
        "RAY_gcs_rpc_server_reconnect_timeout_s=5 "  # in place of a minute
        f"RAY_OVERRIDE_RESOURCES='{{\"CPU\": {int(name == 'worker')}}}'\n"  # so that trials must cross the cable
    )
    (own / "passwd").write_text("researcher:x:1000:1000::/srv/home/researcher:/bin/bash\n")
    (own / "group").write_text("researcher:x:1000:\n")
    (own / "hosts").write_text(
        "127.0.0.1 localhost\n" + "".join(f"{ip} {host}\n" for host, ip in ADDRESSES.items())
    )
    shutil.copy(folder / "key", own / "host_key")
    shutil.copy(folder / "key.pub", own / "authorized_keys")
    boot = f"""
        {own_files(own)}; hostname {name}
        for file in passwd group hosts; do mount --bind /srv/$file /etc/$file; done
        mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts; mount --bind /dev/pts/ptmx /dev/ptmx
        touch /srv/booted
        until ip link show {name} >/dev/null 2>&1; do sleep 0.1; done
        echo 22 >/proc/sys/net/ipv4/ip_unprivileged_port_start  # of this machine's own network
        ip link set lo up; ip address add {ADDRESSES[name]}/24 dev {name}; ip link set {name} up
        unshare --map-user=1000 --map-group=1000 /usr/sbin/sshd -D -e -f /dev/null -h /srv/host_key \\
            -o AuthorizedKeysFile=/srv/authorized_keys -o StrictModes=no -o PidFile=none
        exit
    """
    process = subprocess.Popen(
        ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "bash", "-ec", boot]
    )
    while not (own / "booted").exists():
        assert process.poll() is None
        time.sleep(0.1)
    return process


shell(f"ssh-keygen -q -t ed25519 -N '' -f {folder}/key; mkdir -p {folder}/laptop/.ssh {folder}/laptop/tmp")
machines = {name: machine(name) for name in ADDRESSES}
shell(f"ip link add head netns {machines['head'].pid} type veth peer name worker netns {machines['worker'].pid}")

laptop = folder / "laptop"
shutil.copy(folder / "key", laptop / ".ssh/id_ed25519")
(laptop / "passwd").write_text("researcher:x:1000:1000::/srv:/bin/bash\n")  # ssh finds `~` there, and not in HOME
shutil.copy(root / "cluster-ssh.yaml", laptop)
shutil.copy(root / "examples/submit.py", laptop)
shell(f"python -m build --wheel --no-isolation --outdir {laptop}/dist {shlex.quote(str(root))} >/dev/null")


def on_laptop(command):
    """The laptop shares the head's network, and nothing else."""
    script = f"{own_files(laptop)}; mount --bind /srv/passwd /etc/passwd; cd /srv; "
    script += f"HOME=/srv RAY_USAGE_STATS_ENABLED=0 unshare --map-user=1000 --map-group=1000 {command}"
    shell(f"nsenter --net --target {machines['head'].pid} unshare --mount bash -ec {shlex.quote(script)}")


def raylets():
    return [
        one
        for one in psutil.process_iter(["name", "status"])
        if one.info["name"] == "raylet" and one.info["status"] != "zombie"
    ]


on_laptop("ray up --yes cluster-ssh.yaml")
on_laptop("ray submit cluster-ssh.yaml submit.py -- --seeds 1 --steps 4e4 >submitted")
print("raylets while up:", len(raylets()), flush=True)
on_laptop("ray rsync-down cluster-ssh.yaml runs/ runs/")
on_laptop("ray down --yes cluster-ssh.yaml")
for _ in range(300):  # `ray down` stops the head alone, and a worker gives up once it has lost that
    time.sleep(0.1 * bool(raylets()))
print("raylets after down:", len(raylets()), flush=True)
