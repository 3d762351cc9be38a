"""`--out s3://...`, against moto's S3 server on loopback."""

import contextlib
import logging
import os
import signal
import threading

import boto3
import pandas as pd
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from ruamel.yaml import YAML
from werkzeug.serving import make_server

from cases import SMALL
from processes import BIN, assert_as_unbroken, descendants, started, wait_for
from rllib_novelty import InputError, dry_run, read_run, report, train
from rllib_novelty.experiments.job import Job
from rllib_novelty.runs import bucket
from rllib_novelty.runs.storage import open_storage
from stored_runs import report as one_report

pytestmark = pytest.mark.cluster


class Server:
    """It notes what is uploaded, and can refuse uploads or hold them up."""

    def __init__(self):
        self.uploads, self.refusals, self.open = [], 0, threading.Event()
        self.open.set()
        self.moto = DomainDispatcherApplication(create_backend_app)
        self.http = make_server("127.0.0.1", 0, self, threaded=True)
        self.endpoint = f"127.0.0.1:{self.http.server_port}"
        self.client = boto3.client("s3", endpoint_url=f"http://{self.endpoint}")

    def __call__(self, request, respond):
        if request["REQUEST_METHOD"] in ("PUT", "POST") and "seed" in request["PATH_INFO"]:
            self.open.wait()
            if self.refusals:
                self.refusals -= 1
                respond("403 Forbidden", [("Connection", "close")])
                return [b""]
            self.uploads.append(request["PATH_INFO"].rpartition("/")[2])
        return self.moto(request, respond)

    def uri(self, path):
        return f"s3://{path}?endpoint_override={self.endpoint}&scheme=http&region=us-east-1"

    def keys(self, prefix):
        return [item["Key"] for item in self.client.list_objects(Bucket="runs", Prefix=prefix).get("Contents", [])]

    def download(self, prefix, folder):
        for key in self.keys(prefix):
            if not key.endswith("/"):
                (folder / key).parent.mkdir(parents=True, exist_ok=True)
                self.client.download_file("runs", key, folder / key)
        return folder / prefix


@pytest.fixture
def s3(monkeypatch):
    for name, value in (
        ("ACCESS_KEY_ID", "dummy"),
        ("SECRET_ACCESS_KEY", "dummy"),
        ("DEFAULT_REGION", "us-east-1"),
    ):
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = Server()
    threading.Thread(target=server.http.serve_forever, daemon=True).start()
    server.client.create_bucket(Bucket="runs")
    yield server
    server.http.shutdown()


def test_a_study_in_a_bucket_is_killed_resumed_grown_and_reported(local_ray, s3, tmp_path, monkeypatch):
    out, config = s3.uri("runs/study"), SMALL | {"steps": 100_000, "grid_search": {"seed": [0]}}
    YAML().dump(config, tmp_path / "study.yaml")
    command = [BIN / "rllib-novelty", "train", tmp_path / "study.yaml", "--out", out, "--checkpoint-seconds", "0.2"]
    with started(command, tmp_path / "log") as process:
        wait_for(lambda: any("checkpoint" in key for key in s3.keys("study")))
        for member in [process, *descendants(process.pid)]:
            with contextlib.suppress(ProcessLookupError):  # some end by themselves, with their parent
                os.kill(member.pid, signal.SIGKILL)
    killed = read_run(s3.download("study", tmp_path / "killed") / "seed=0")
    assert killed.status == "running" and 0 < len(killed.metrics) < 500
    with pytest.raises(InputError, match="try again in 60 seconds"):
        train(config, out=out)

    monkeypatch.setattr(bucket, "LEASE_SECONDS", 0.5)
    wait_for(
        lambda: (
            bucket.time.time() > float(s3.client.get_object(Bucket="runs", Key="study/.lock")["Body"].read()) + 0.5
        )
    )
    study = train(config, grid={"seed": [0, 1]}, out=out, progress=False)
    pd.testing.assert_frame_equal(
        study.runs[0].metrics.head(1)[list(killed.metrics)], killed.metrics.head(1), check_dtype=False
    )  # times too
    assert_as_unbroken(s3.download("study", tmp_path / "done") / "seed=0")
    assert pd.read_csv(report(out, out=tmp_path / "report").parent / "tables/results.csv")["seeds"].tolist() == [2]


@pytest.fixture
def job(s3, request):
    with open_storage(s3.uri(f"runs/{request.node.name}")) as storage:
        job = Job(dry_run(SMALL)[0], storage, checkpoint_seconds=0)
        job.assignment()
        job.storage = storage
        yield job


def test_a_save_uploads_what_has_changed_and_nothing_else(s3, job):
    job.receive(one_report(1))
    job.storage.flush()
    s3.uploads.clear()
    job.storage.publish(job.name)
    assert job.storage.flush() == {} and s3.uploads == []
    job.receive(one_report(2))
    job.storage.flush()
    names = [name[:12] for name in dict.fromkeys(s3.uploads)]
    assert (
        names == ["metrics.csv", "checkpoint-0", "events.out.t"]
        and "checkpoint-00000001.safetensors" not in s3.uploads
    )


def test_a_slow_bucket_holds_up_no_report(s3, job):
    s3.open.clear()
    for iteration in range(1, 6):
        job.receive(one_report(iteration))
    assert s3.uploads == []
    s3.open.set()
    job.storage.flush()
    assert [key[-20:-12] for key in s3.keys("test_a_slow") if "checkpoint" in key] == ["00000004", "00000005"]


def test_a_failed_save_is_tried_again_and_one_that_never_arrives_is_kept_here(s3, job, monkeypatch, tmp_path):
    monkeypatch.setattr(bucket, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    s3.refusals = 2
    job.receive(one_report(1))
    assert job.storage.flush() == {} and "checkpoint-00000001.safetensors" in s3.uploads
    s3.refusals = 99
    job.receive(one_report(2, finished=True))
    (cause,) = job.storage.flush().values()
    assert "was not saved" in cause and len(read_run(cause.rpartition("Its folder is ")[2]).metrics) == 2


def test_no_bucket_is_created(s3):
    with pytest.raises(InputError, match="no bucket is ever created"):
        train(SMALL, out=s3.uri("misspelt/study"))
    assert [one["Name"] for one in s3.client.list_buckets()["Buckets"]] == ["runs"]
