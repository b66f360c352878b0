import json
import runpy

from support import ROOT
from utf8_beam.pipelines.arguments import parsers
from utf8_beam.storage.inputs.job import JOB_KEYS

TEMPLATE = ROOT / "configs/flex-template"
launch = runpy.run_path(str(TEMPLATE / "launch.py"))


def test_the_template_offers_every_option():
    stored = json.loads((TEMPLATE / "metadata.json").read_text())
    assert stored == json.loads(launch["metadata"]()), "run: make flex-metadata"
    flags = set(vars(parsers()[1]["run"].parse_args([])))
    assert {parameter["name"] for parameter in stored["parameters"]} == flags - {"inputs", "no_wait"} | {"input"}
    assert flags >= set(JOB_KEYS) - {"rules"}


def test_parameters_become_the_commands_arguments():
    parameters = ['--input=["gs://b/a,b", "gs://b/c"]', "--exclude=*.bak", "--no_header=true", "--repair=false"]
    parameters += ["--delimiter=-", "--encoding=", "--max_dead_ratio=0.5", "--max_num_workers=3"]
    words = [word for parameter in parameters for word in launch["as_arguments"](parameter)]
    flags, beams = parsers()[1]["run"].parse_known_intermixed_args(words)
    assert {name: value for name, value in vars(flags).items() if value is not None} == {
        "inputs": ["gs://b/a,b", "gs://b/c"],
        "exclude": ["*.bak"],
        "no_header": True,
        "delimiter": "-",
        "max_dead_ratio": "0.5",
    }
    assert beams == ["--max_num_workers=3"]
