"""`utf8_beam.pipelines.run`."""

import pickle

import pytest
from support import summary, texts, write_files
from utf8_beam.decoding.core.errors import SettingsError
from utf8_beam.pipelines import RunFailed, run


def test_keywords_alone_make_a_quiet_run(tmp_path, capfd):
    drop = write_files(tmp_path / "drop", {"a.log": b"caf\xe9\n", "b.txt": b"other\n"})
    rules = [{"path": "a.log", "encoding": "cp1251"}]
    result = run(inputs=drop, output=tmp_path / "out", exclude="*.txt", rules=rules, beam={"direct_num_workers": 1})
    assert result == summary(tmp_path / "out")
    assert texts(tmp_path / "out") == ["cafй"]
    assert capfd.readouterr().out == ""


def test_any_failed_table_raises_and_the_others_are_committed(tmp_path):
    write_files(tmp_path, {"good.log": b"fine\n", "bad.csv": b"id,name\n1,Ann\n"})
    (tmp_path / "job.yaml").write_text(f"""
        tables:
          good: {{inputs: {tmp_path}/good.log}}
          bad: {{inputs: {tmp_path}/bad.csv, format: csv, expect_columns: [amount]}}
          absent: {{inputs: {tmp_path}/absent}}
    """)
    with pytest.raises(RunFailed, match=r"(?s)absent: no file found.*bad\.csv") as raised:
        run(tmp_path / "job.yaml", output=tmp_path / "out")
    assert pickle.loads(pickle.dumps(raised.value)).summary == summary(tmp_path / "out")
    assert texts(tmp_path / "out/good") == ["fine"]


@pytest.mark.parametrize("settings", [{"encodng": "gbk"}, {"beam": {"no_such": 1}}, {"output": None}, {"inputs": None}])
def test_bad_settings_are_refused(tmp_path, settings):
    with pytest.raises(SettingsError):
        run(**{"inputs": __file__, "output": tmp_path / "out"} | settings)
