import json

import pytest
import yaml

from tests.stacks.conftest import gpuvet  # noqa: F401 (a fixture)


@pytest.fixture
def protect(gpuvet, tmp_path):  # noqa: F811
    """Protects objects, or a text. Every use also checks that a second run changes nothing."""

    def run(*given, options=()):
        path = tmp_path / "given.yaml"
        is_text = isinstance(given[0], str)
        path.write_text(given[0] if is_text else yaml.safe_dump_all(json.loads(json.dumps(given))))
        done = gpuvet("protect", path, *options)
        if done.code != 2:
            path.write_text(done.out)
            again = gpuvet("protect", path, *options)
            assert (again.code, again.out) == (done.code, done.out)
            done.objects = list(yaml.safe_load_all(done.out))
        return done

    return run
