import json
import subprocess
import sys
import tarfile

from support import COMMAND, ROOT, table

# Runs a script as Dataflow's launcher would, refusing any address but loopback, and keeps what
# would have been sent to the service.
DRY_RUN = """
import json, os, runpy, shutil, sys

def loopback_only(event, arguments):
    host = arguments[1][0] if event == "socket.connect" else arguments[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "127.0.0.1"):
        print("reached for", host, file=sys.stderr, flush=True)
        os._exit(77)

sys.addaudithook(loopback_only)
from apache_beam.portability.api import beam_runner_api_pb2 as protos
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner

def recording(self, *arguments, real=DataflowRunner.run_pipeline):
    result = real(self, *arguments)
    graph = self.proto_pipeline.components
    json.dump([each.unique_name for each in graph.transforms.values()], open("steps.json", "w"))
    for environment in graph.environments.values():
        for artifact in environment.dependencies:
            shutil.copy(protos.ArtifactFilePayload.FromString(artifact.type_payload).path, ".")
    return result

DataflowRunner.run_pipeline = recording
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_the_flex_template_builds_a_whole_job_and_stages_the_package(gcs_bucket, tmp_path):
    gcs_bucket.put("drop/a.csv", b"x,y\n1,2\n")
    template, url = ROOT / "configs/flex-template", gcs_bucket.url
    values = {"input": f"{url}/drop", "output": f"{url}/out", "format": "csv", "encoding": "gbk", "language": "zh"}
    values |= {"percent": "all", "percent_charset": "gbk", "max_dead_ratio": "0.5"}
    values |= {"repair": "true", "allow_empty": "false", "overwrite": "false"}
    gcs_bucket.put("job.yaml", (ROOT / "configs/dataflow.yaml").read_bytes())
    values |= {"delimiter": ",", "no_header": "false", "exclude": '["*.bak", "old/"]', "config": f"{url}/job.yaml"}
    assert set(values) <= {each["name"] for each in json.loads((template / "metadata.json").read_text())["parameters"]}
    values |= {"temp_location": f"{url}/temp", "dry_run": "true"}
    values["template_location"] = f"{url}/staging/job_object"  # where Dataflow's launcher asks for the graph
    parameters = [f"--{name}={value}" for name, value in values.items()]
    arguments = [sys.executable, "-c", DRY_RUN, template / "launch.py", *parameters]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Submitted" in done.stdout
    assert {"Plan", "Convert", "Commit"} <= {
        step for name in json.loads((tmp_path / "steps.json").read_text()) for step in name.split("/")
    }

    (staged,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(staged) as sdist:
        assert any(name.endswith("utf8_beam/decoding/native/_scan.c") for name in sdist.getnames())
    worker = tmp_path / "worker"
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-index",
            "--no-build-isolation",
            "--target",
            worker,
            staged,
        ],
        check=True,
    )
    assert sorted(built.name.partition(".")[0] for built in worker.rglob("*.so")) == ["_scan"]
    script = "import sys; from utf8_beam.pipelines import cli; print(cli.__file__); sys.exit(cli.main())"
    job = [sys.executable, "-c", script, "run", ROOT / "samples/drop", "--output", tmp_path / "out"]
    assert subprocess.check_output(job, cwd=worker, text=True).startswith(str(worker))
    assert len(table(tmp_path / "out")) == 12


def test_dataflow_refuses_a_classic_template_and_local_paths_before_submitting(gcs_bucket, tmp_path):
    gcs_bucket.put("drop/a.log", b"one\n")
    url = gcs_bucket.url
    flags = ["--config", ROOT / "configs/dataflow.yaml", f"--temp_location={url}/temp", "--dry_run=true", "--no-wait"]
    for arguments, message in [
        ([f"{url}/drop", "--output", f"{url}/out", f"--template_location={url}/template"], "Flex Template"),
        ([ROOT / "samples/drop", "--output", f"{url}/out"], "local path"),
        ([f"{url}/drop", "--output", tmp_path / "out"], "local path"),
    ]:
        job = [sys.executable, "-c", DRY_RUN, COMMAND, "run", *arguments, *flags]
        done = subprocess.run(job, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "steps.json").exists()
