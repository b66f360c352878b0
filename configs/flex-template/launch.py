"""Dataflow starts this with each parameter as --name=value. It submits the job and exits.

The parameters are the options of `utf8-beam run`, with underscores. `make flex-metadata` lists them in metadata.json.
"""

import json
import os
import sys
from tempfile import NamedTemporaryFile

from apache_beam.io.filesystems import FileSystems
from utf8_beam.decoding.core.declarations import Declaration, flag_of
from utf8_beam.pipelines.arguments import TEMPLATE_OPTIONS
from utf8_beam.pipelines.cli import main

LIST_NOTE = ' For several, give a JSON list: ["a", "b"].'
OPTIONS = {"input" if key == "inputs" else key: option for key, option in TEMPLATE_OPTIONS.items()}


def as_arguments(parameter: str) -> list[str]:
    """Turn one parameter into the command's arguments: `--no_header=true` becomes `--no-header`."""
    name, _, value = parameter.removeprefix("--").partition("=")
    if name not in OPTIONS:
        return [parameter]  # one of Beam's
    option = OPTIONS[name]
    if option.metavar is None:
        return [flag_of(name)] if value == "true" else []
    if name == "config" and "://" in value:
        with FileSystems.open(value) as stored, NamedTemporaryFile(suffix=".yaml", delete=False) as copy:
            copy.write(stored.read())
        value = copy.name
    values = [value]
    if option.takes_several and value.startswith('["'):
        values = json.loads(value)
    if name == "input":
        return [each for each in values if each]
    return [f"{flag_of(name)}={each}" for each in values if each]


def described(name: str, option: Declaration) -> dict[str, object]:
    help_text = f"{option.help[0].upper()}{option.help[1:]}."
    if option.takes_several:
        help_text += LIST_NOTE
    description: dict[str, object] = {
        "name": name,
        "label": name.replace("_", " ").capitalize(),
        "helpText": help_text,
        "isOptional": True,  # a config file may name even the input and the output
    }
    if option.metavar is None:
        description["regexes"] = ["^(true|false)$"]
    return description


def metadata() -> str:
    about = {"name": "utf8-beam", "description": "Turns files in any encoding into UTF-8 Parquet and dead letters."}
    return json.dumps(about | {"parameters": [described(*each) for each in OPTIONS.items()]}, indent=2)


if __name__ == "__main__":
    if sys.argv[1:] == ["--metadata"]:
        print(metadata())
        sys.exit()
    os.environ.setdefault("FLEX_TEMPLATE_PYTHON_PY_FILE", __file__)  # marks --template_location as the launcher's
    sys.argv[1:] = ["run", "--no-wait", *(word for parameter in sys.argv[1:] for word in as_arguments(parameter))]
    sys.exit(main())
