import io
import tarfile

import orjson
import pytest

from tools.refresh_catalogue import main


def model(provider, name, **extra):
    sizes = {"cost": {"input": 0.5}, "contextWindow": 1000, "maxTokens": 100}
    return {"id": name, "name": name.title(), "provider": provider, **sizes, **extra}


def pack(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            data = orjson.dumps(content)
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def test_chat_models_are_written_one_a_line_in_order(tmp_path):
    large = model(
        "acme", "large", promptCache={"short": 300}, compat={"supportsMidConvoSystemMessages": True}
    )
    files = {
        "package.json": {"version": "1.0.0"},
        "dist/providers/data/.manifest.json": {"schema": 1},
        "dist/providers/data/zeta.json": {"api": {"chat:base": model("zeta", "base")}},
        "dist/providers/data/acme.json": {
            "one": {"chat:small": model("acme", "small"), "image:draw": model("acme", "draw")},
            "two": {"chat:large": large},
        },
    }
    pack(tmp_path / "pi-ai.tgz", files)
    main([str(tmp_path / "pi-ai.tgz"), "--output", str(tmp_path / "models.json")])
    sizes = '"contextWindow":1000,"maxTokens":100,"cost":{"input":0.5}'
    assert (tmp_path / "models.json").read_text().split("\n") == [
        "[",
        '{"provider":"acme","id":"large",'
        + sizes
        + ',"promptCache":{"short":300},"midConvoSystem":true},',
        '{"provider":"acme","id":"small",' + sizes + "},",
        '{"provider":"zeta","id":"base",' + sizes + "}",
        "]",
        "",
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("empty.tgz", "has no chat models"),
        ("absent.tgz", "No such file"),
        ("1.11.0", "npm is not installed"),
    ],
)
def test_a_failure_leaves_the_catalogue_alone(tmp_path, monkeypatch, capsys, source, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    pack(tmp_path / "empty.tgz", {"package.json": {}})
    (tmp_path / "models.json").write_text("[]")
    with pytest.raises(SystemExit) as stopped:
        main([source, "--output", "models.json"])
    assert stopped.value.code == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "models.json").read_text() == "[]"
