"""The public signatures name every setting, and no other."""

import inspect
import pydoc
import re
from dataclasses import fields

import pytest
from apache_beam.yaml.yaml_provider import InlineProvider
from utf8_beam import transforms
from utf8_beam.decoding.core.options import SETTING_NAMES, Options
from utf8_beam.decoding.core.registry import FORMATS
from utf8_beam.storage.inputs.job import JOB_KEYS, Job
from utf8_beam.transforms import yaml_provider

OPTIONS = {field.name for field in fields(Options)} & set(SETTING_NAMES)
JOB = {field.name for field in fields(Job)} - {"values"} | {"exclude"} | OPTIONS
READING = OPTIONS | {"rules", "exclude", "allow_empty"}
PAYLOAD = OPTIONS - {"format"} - {name for kind in FORMATS.values() for name in kind.settings}
WRITING = {"overwrite", "max_dead_ratio", "on_change"}
KEYWORDS = {
    transforms.NormalizeFiles: JOB | {"process", "sink"},
    transforms.ReadNormalized: READING | {"inputs"},
    transforms.ReadAllNormalized: READING,
    transforms.Normalize: PAYLOAD | {"field"},
    transforms.WriteNormalized: WRITING | {"output"},
    transforms.DetectEncoding: {"encoding", "language"},
    transforms.StripBom: set(),
    transforms.Transcode: {"encoding", "repair"},
    transforms.PercentDecode: PAYLOAD - {"encoding"},
    yaml_provider.normalize_files: JOB - {"inputs"} | {"path", "process", "sink"},
    yaml_provider.read: READING | {"path", "error_handling"},
    yaml_provider.read_all: READING | {"field", "error_handling"},
    yaml_provider.normalize: PAYLOAD | {"field", "error_handling"},
    yaml_provider.write: WRITING | {"path"},
}


def test_no_transform_and_no_setting_is_left_out_here():
    public = (getattr(transforms, name) for name in transforms.__all__)
    assert {each for each in public if hasattr(each, "expand")} <= KEYWORDS.keys()
    assert set(JOB_KEYS) == JOB


@pytest.mark.parametrize("entry", KEYWORDS, ids=lambda entry: entry.__name__)
def test_help_shows_each_keyword_with_its_type_and_meaning(entry):
    parameters = inspect.signature(entry).parameters
    assert set(parameters) == KEYWORDS[entry], "declare a new setting in transforms/keywords.py"
    page = pydoc.plain(pydoc.render_doc(entry))
    signature = next(line for line in page.splitlines() if f"{entry.__name__}(" in line and "class " not in line)
    assert all(re.search(rf"\b{name}: ", signature) for name in parameters)
    arguments, example = inspect.getdoc(entry).partition("Args:")[2], inspect.getdoc(entry).partition("Example:")[2]
    assert re.findall(r"^    (\w+): \S", arguments, re.MULTILINE) == list(parameters)
    assert example.strip()


@pytest.mark.parametrize("name", ["normalize_files", "read", "read_all", "normalize", "write"])
def test_yaml_has_a_schema_of_each_config(name):
    entry = getattr(yaml_provider, name)
    schema = InlineProvider.config_schema_from_callable(entry)
    assert {field.name for field in schema.fields if field.description} == KEYWORDS[entry]


@pytest.mark.parametrize(
    ("step", "settings", "message"),
    [
        (transforms.PercentDecode, {"encoding": "gbk"}, "PercentDecode has no use for it; give it to Transcode"),
        (transforms.PercentDecode, {"delimiter": ";"}, "applies only to files"),
        (transforms.Normalize, {"exclude": "*.tmp"}, "applies only to files"),
        (transforms.ReadAllNormalized, {"on_repeat": "skip"}, "give it to NormalizeFiles"),
        (transforms.ReadAllNormalized, {"alow_empty": True}, "did you mean allow_empty"),
        (transforms.ReadAllNormalized, {"trim": True}, "does not apply to the format lines"),
    ],
)
def test_a_setting_that_a_step_would_ignore_is_refused(step, settings, message):
    with pytest.raises(ValueError, match=message):
        step(**settings)
