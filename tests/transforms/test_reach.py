from types import SimpleNamespace

import pytest
from apache_beam.internal import pickler
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider
from support import cli, texts, write_files
from utf8_beam.decoding.core.errors import SettingsError
from utf8_beam.storage.core.beam_private import file_system_options
from utf8_beam.transforms.reach import require_reachable, with_store_options


def endpoint():
    return file_system_options().get_all_options()["s3_endpoint_url"]


def test_a_worker_without_options_takes_each_jobs_store_options(monkeypatch):
    steps = []
    for port in (1, 2):
        FileSystems.set_options(PipelineOptions([f"--s3_endpoint_url=http://127.0.0.1:{port}"]))
        steps.append(pickler.loads(pickler.dumps(with_store_options(endpoint))))
    assert steps[0]().endswith(":2"), "a worker's own options stand"
    FileSystems.set_options(None)
    monkeypatch.setattr(RuntimeValueProvider, "runtime_options", None)
    assert [step()[-1] for step in steps] == ["1", "2"]
    FileSystems.set_options(None)


@pytest.mark.parametrize(
    ("flags", "path", "message"),
    [([], "/data/drop", "local path /data/drop"), (["--template_location=gs://b/t"], "gs://b/drop", "Flex Template")],
)
def test_dataflow_refuses_what_would_run_to_no_effect(flags, path, message):
    def pipeline(runner):
        return SimpleNamespace(runner=type(runner, (), {})(), options=PipelineOptions(flags))

    require_reachable(pipeline("FlinkRunner"), [path])
    with pytest.raises(SettingsError, match=message):
        require_reachable(pipeline("DataflowRunner"), ["gs://b/out", path])


def test_a_flex_templates_launcher_is_not_taken_for_a_classic_template():
    options = PipelineOptions(["--template_location=gs://b/staging/template_launches/1/job_object"])
    require_reachable(SimpleNamespace(runner=type("DataflowRunner", (), {})(), options=options), ["gs://b/drop"])


def test_a_job_runs_with_store_options(tmp_path):
    drop = write_files(tmp_path / "drop", {"a": b"one\n"})
    assert cli("run", drop, "--output", tmp_path / "out", "--s3_region_name=nowhere") == 0
    assert texts(tmp_path / "out") == ["one"]
