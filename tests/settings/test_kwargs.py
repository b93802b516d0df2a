"""What a user gives for their own code comes back exactly, and what the environment gives is written nowhere."""

import datetime
import math
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from lit_qd import InputError, configure
from lit_qd.compose import resumed_config
from lit_qd.errors import RunError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.checking import check
from lit_qd.settings.interpolation import escaped, interpolated
from lit_qd.settings.kwargs import resolved
from lit_qd.settings.yaml_text import dump_yaml, parse_yaml

TASK = ("algorithm=es", "task=gymnasium", "task.id=Mine-v0")
SECRET = "hunter2 ${seed} 'x\\"
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.dates(), st.text(), st.text("0189_.:+-eExob", max_size=5)
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(SCALARS, inner), max_leaves=8
)
AWKWARD = st.lists(st.sampled_from(["\\", "$", "{", "}", "${", "'", '"', "a", " ", ",", "${oc.env:A}"])).map("".join)


@pytest.fixture(autouse=True)
def _with_a_secret(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKEN", SECRET)


def with_kwargs(kwargs):
    return check({"algorithm": {"name": "es"}, "task": {"name": "gymnasium", "id": "Mine-v0", "kwargs": kwargs}})


@settings(max_examples=200)
@given(VALUES)
@example(["1e3", "010", "008", "no", "-.5", "0o17", "12:30", "=", "<<", "~", "2020-01-01"])
def test_yaml_gives_back_what_it_was_given(value):
    for saved in (False, True):
        assert repr(parse_yaml(dump_yaml(value).encode(), "", saved=saved)) == repr(value)


def test_numbers_are_decimal():
    read = parse_yaml(b"[010, 008, -0_9, 0x10, 1e3, -.5, 1., 12:30, 1:30.5, 1.2.3]", "")
    assert repr(read) == repr([10, 8, -9, 16, 1000.0, -0.5, 1.0, "12:30", "1:30.5", "1.2.3"])


def test_text_that_yaml_1_1_leaves_unquoted_stays_text_in_a_run():
    run, kwargs = RunFolder.create("run", with_kwargs({})), {"ids": ["008", "-.5", "0o17"]}
    run.config_file.write_text(yaml.safe_dump(with_kwargs(kwargs).plain()))
    assert run.config().task.arguments == kwargs


def test_a_run_gives_back_its_kwargs():
    kwargs = {
        "table": {3: math.inf, False: math.nan, None: (1, (2.0, [])), "3": datetime.date(2020, 1, 31)},
        "texts": ["1e3", "010", "no", "${seed}", "\\${", "???"],
    }
    run = RunFolder.create("run", with_kwargs(kwargs))
    run.policies_file.touch()
    for config in (run.config(), configure("run"), resumed_config(run, ["budget.iterations=9"], trust=True)):
        assert repr(config.task.kwargs) == repr(config.task.arguments) == repr(kwargs)


def test_python_objects_become_plain_data_or_are_refused():
    assert repr(with_kwargs({"a": [Path("x"), np.float32(0.5), np.int8(2)]}).task.kwargs) == "{'a': ['x', 0.5, 2]}"
    with pytest.raises(InputError, match=r"task\.kwargs: config\.yaml cannot hold an object of type ndarray"):
        with_kwargs({"a": np.zeros(2)})


@pytest.mark.parametrize(
    "text",
    [
        "${oc.env:TOKEN}",
        "https://${oc.env:TOKEN}@host/${seed}",
        "${.other}/${task.kwargs.other}",
        "${oc.select:task.kwargs.other,none}",
        "${oc.env:ABSENT,${oc.env:TOKEN}}",
        "${oc.env:TOKEN,'a, b'}",
        "${oc.env:${oc.env:WHICH}}",
        "\\${kept} \\\\${oc.env:TOKEN}",
        "${oc.decode:${oc.env:LIST}}",
    ],
)
def test_text_from_the_environment_stays_a_reference(text, monkeypatch):
    monkeypatch.setenv("WHICH", "KEY")
    monkeypatch.setenv("KEY", SECRET)
    monkeypatch.setenv("LIST", "[hunter2, 3]")
    data = {"seed": 5, "task": {"kwargs": {"other": "${oc.env:TOKEN}", "x": text}}}
    stored = interpolated(data)["task"]["kwargs"]
    assert "hunter2" not in str(stored) and "hunter2" in str(resolved(stored)["x"])
    assert resolved(stored) == OmegaConf.to_container(OmegaConf.create(data), resolve=True)["task"]["kwargs"]


@settings(max_examples=100)
@given(AWKWARD, AWKWARD)
def test_any_text_around_a_reference_survives(before, after):
    kwargs = {"a": escaped(before), "b": escaped(after), "c": "${.a}${oc.env:A}${.b}", "d": "${oc.env:ABSENT,${.c}}"}
    with mock.patch.dict(os.environ, A="<>"):
        got = resolved(interpolated({"task": {"kwargs": kwargs}})["task"]["kwargs"])
    assert got == {"a": before, "b": after, "c": f"{before}<>{after}", "d": f"{before}<>{after}"}


def test_a_run_reads_the_environment_only_under_trust(monkeypatch):
    config = configure(None, *TASK, "task.kwargs.token=${oc.env:TOKEN}", "logger.group=${task.kwargs.token}")
    run = RunFolder.create("run", config)
    run.policies_file.touch()
    assert "hunter2" not in run.config_file.read_text() + repr(config)
    for use in (lambda: run.trusted_config(False), lambda: configure("run")):
        with pytest.raises(InputError, match="--trust"):
            use()
    monkeypatch.setenv("TOKEN", "rotated")
    assert (
        run.trusted_config(True).task.arguments == configure("run", trust=True).task.arguments == {"token": "rotated"}
    )
    monkeypatch.delenv("TOKEN")
    with pytest.raises(InputError, match=r"task\.kwargs\.token: the environment variable TOKEN is not set"):
        resumed_config(run, [], trust=True)


def test_other_keys_and_defaults_keep_their_values(monkeypatch):
    monkeypatch.setenv("JOB", "7")
    kwargs = "task.kwargs={seed: '${seed}', mode: '${oc.env:ABSENT,fast}'}"
    config = configure(None, *TASK, "seed=${oc.env:JOB}", "logger.group=job${oc.env:JOB}", kwargs)
    assert (config.seed, config.logger.group, config.task.kwargs) == (7, "job7", {"seed": "7", "mode": "fast"})
    assert not config.user_code


def test_messages_show_the_reference():
    arguments = configure(None, *TASK, "task.kwargs.token=Bearer ${oc.env:TOKEN}").task.arguments
    assert str(RunError(f"Refused {arguments['token']}")) == "Refused Bearer ${oc.env:TOKEN}"
    assert "hunter2" not in str(InputError(f"Cannot make it with {arguments}"))


def test_a_resolver_of_ones_own(request):
    OmegaConf.register_new_resolver("times", lambda a, b: a * b)
    request.addfinalizer(lambda: OmegaConf.clear_resolver("times"))
    assert configure(None, *TASK, "seed=3", "budget.iterations=${times:${seed},4}").budget.iterations == 12
    with pytest.raises(InputError, match=r"^seed: Unsupported interpolation type plus"):
        configure(None, *TASK, "seed=${plus:1,2}")
