"""Seeded damage gives the same model, a model that works, or an EigenaxisError."""

import contextlib
import json
import random

import numpy as np
import pytest
from saved_files import (
    MANIFEST,
    MODEL,
    MOMENTS,
    contents,
    facts_of,
    members,
    npy_with_header,
    zipped,
)

import eigenaxis as ea

ROUNDS = 500
VALUES = [
    *(None, True, False, 0, 1, -1, 3, 2**70, 10**400, 0.5, -0.5, 1e308, 5e-324, float("nan")),
    *("", "drop", "moments", "fit.tied_axes", "unworded", "../x.y", "{0.real}", "\x00", "a" * 300),
    *([], [0], [None], [[]], ["a"], [1.0, 1.0, 0.0], {}, {"code": "fit.labels"}),
]
HEADER_PIECES = [
    *("", "(", ")", "{", "'", '"""', ",", "-1", "0", "True", "None", "1e3", "9" * 30, "[]", "{[]}"),
    *("'|O'", "'>f8'", "'<f4'", "[('a', '<f8')]", "()", "(True,)", "(" * 300, "-" * 9000, "\n "),
]

pytestmark = pytest.mark.parametrize("source", [MODEL, MOMENTS], ids=["model", "moments"])


def loaded(path):
    try:
        return ea.load(path)
    except ea.EigenaxisError:
        return None


def test_damaged_bytes_never_give_another_model(source, tmp_path):
    rng, path = random.Random(0), tmp_path / "damaged"
    whole, expected = source.read_bytes(), contents(ea.load(source))
    # Nothing has a checksum in the directory at the end, so each of its bytes gets a turn.
    places = [
        *range(whole.index(b"PK\x01\x02"), len(whole)),
        *rng.sample(range(len(whole)), ROUNDS),
    ]
    n_refused = 0
    for at in places:
        data = bytearray(whole)
        size = rng.choice([1, 1, 1, 2, 4, 8])
        data[at : at + size] = rng.choice([rng.randbytes(size)] * 3 + [b"\xff" * size, b""])
        path.write_bytes(data)
        thing = loaded(path)
        n_refused += thing is None
        assert thing is None or contents(thing) == expected, at
    assert len(places) / 2 < n_refused < len(places)


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def check_works(thing, folder):
    rows = thing.mean + np.outer([0.5, -0.25], thing.std if isinstance(thing, ea.Model) else 1)
    assert all(note.text("ko") for note in thing.notes)
    if isinstance(thing, ea.Model):
        assert repr(thing.truncate(1))
        assert np.isfinite(thing.transform(rows)).all()
        assert np.isfinite(ea.outliers(thing, rows).t2).all()
    else:
        assert np.isfinite(thing.covariance).all()
        assert np.isfinite(ea.fit(thing).variances).all()
    thing.save(folder / "again")
    assert contents(ea.load(folder / "again")) == contents(thing)


def changed_facts(source):
    """Each fact, however deep, replaced with each odd value and then left out."""
    facts = facts_of(source)
    for holder, key in list(places_in(facts)):
        whole = holder.copy()
        for value in VALUES:
            holder[key] = value
            yield facts
        del holder[key]
        yield facts
        holder.clear()
        (holder.update if isinstance(holder, dict) else holder.extend)(whole)


def test_changed_facts_give_a_model_that_works(source, tmp_path):
    parts, n_loaded = members(source), 0
    for facts in changed_facts(source):
        thing = loaded(zipped(tmp_path / "changed", parts | {MANIFEST: json.dumps(facts)}))
        if thing is not None:
            n_loaded += 1
            with contextlib.suppress(ea.EigenaxisError):
                check_works(thing, tmp_path)
    assert n_loaded > 100


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_changed_array_headers_never_give_another_model(source, tmp_path):
    rng, parts, expected = random.Random(2), members(source), contents(ea.load(source))
    for _ in range(ROUNDS):
        name = rng.choice([name for name in parts if name != MANIFEST])
        end = 10 + int.from_bytes(parts[name][8:10], "little")
        header = parts[name][10:end].decode().strip()
        start = rng.choice([rng.randrange(len(header)), header.index("("), header.index("'<")])
        header = header[:start] + rng.choice(HEADER_PIECES) + header[start + rng.randrange(7) :]
        changed = parts | {name: npy_with_header(header, parts[name][end:])}
        thing = loaded(zipped(tmp_path / "changed", changed))
        assert thing is None or contents(thing) == expected, header
