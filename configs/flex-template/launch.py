"""Dataflow starts this with each parameter as --name=value. It submits the job and exits.

The parameters are the options of `utf8-beam run`, with underscores. `make flex-metadata` lists them in metadata.json.
"""

import argparse
import json
import os
import sys
from tempfile import NamedTemporaryFile

from apache_beam.io.filesystems import FileSystems
from utf8_beam.pipelines.arguments import parsers
from utf8_beam.pipelines.cli import main

LIST_NOTE = ' For several, give a JSON list: ["a", "b"].'
OPTIONS = {
    (action.option_strings or ["--input"])[-1][2:].replace("-", "_"): action
    for action in parsers()[1]["run"]._actions
    if action.dest not in ("help", "no_wait")
}


def takes_several(option: argparse.Action) -> bool:
    return option.nargs == "*" or isinstance(option, argparse._AppendAction)


def as_arguments(parameter: str) -> list[str]:
    name, _, value = parameter.removeprefix("--").partition("=")
    if not (option := OPTIONS.get(name)):
        return [parameter]  # one of Beam's
    if option.nargs == 0:
        return option.option_strings[-1:] * (value == "true")
    if name == "config" and "://" in value:
        with FileSystems.open(value) as stored, NamedTemporaryFile(suffix=".yaml", delete=False) as copy:
            copy.write(stored.read())
        value = copy.name
    values = json.loads(value) if takes_several(option) and value.startswith('["') else [value]
    return ["=".join([*option.option_strings[-1:], each]) for each in values if each]


def described(name: str, option: argparse.Action) -> dict[str, object]:
    sentence = str(option.help).replace("%%", "%")
    return {
        "name": name,
        "label": name.replace("_", " ").capitalize(),
        "helpText": f"{sentence[0].upper()}{sentence[1:]}.{LIST_NOTE * takes_several(option)}",
        "isOptional": True,  # a config file may name even the input and the output
    } | ({"regexes": ["^(true|false)$"]} if option.nargs == 0 else {})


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
