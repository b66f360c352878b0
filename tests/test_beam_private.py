"""We set no upper bound on Beam, so these say which private name a new Beam has dropped."""

import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from utf8_beam.storage import beam_private


@pytest.fixture(autouse=True)
def restore_options():
    yield
    FileSystems.set_options(None)


def test_beam_still_keeps_the_options_in_filesystems_pipeline_options():
    FileSystems.set_options(options := PipelineOptions([]))
    assert beam_private.file_system_options() is options


def test_beam_still_has_its_argument_parser_and_add_argparse_args():
    values, rest = beam_private.flag_parser().parse_known_args(["--runner=Flink", "--s3_region_name", "x", "--other"])
    assert (vars(values), rest) == ({"runner": "Flink", "s3_region_name": "x"}, ["--other"])
