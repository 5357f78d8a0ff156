"""The tables of the chart's injection policy, from those that `gpuvet protect` reads."""

from gpuvet.base.schema import Json
from gpuvet.containers import servers
from gpuvet.engines.dialect import FlagDialect
from gpuvet.engines.flags import DIALECTS, Flags


def tables() -> Json:
    return {
        "servers": [_server(kind) for kind in servers.KINDS],
        "otherServer": _server(servers.OTHER),
        "besideAnEngine": servers.BESIDE_AN_ENGINE.pattern,
        "modelFlags": list(servers.MODEL_FLAGS),
        "portFlag": servers.PORT_FLAG,
        "notHttp": sorted({name for dialect in DIALECTS.values() for name in _not_http(dialect)}),
        "told": {
            engine: {name: {"countsBare": flag.counts_bare} for name, flag in dialect.bears_on_probes.items()}
            for engine, dialect in DIALECTS.items()
        },
        "spellings": {
            engine: {
                written: name
                for written, name in dialect.spellings.items()
                if name in dialect.bears_on_probes and written != name
            }
            for engine, dialect in DIALECTS.items()
        },
    }


def _server(kind: servers.Kind) -> Json:
    return {
        "command": kind.command,
        "image": kind.image,
        "engine": kind.flags(()).dialect.name,
        "host": kind.host,
        "port": kind.port,
        "path": kind.path,
        "portVariable": kind.port_variable,
        "keyVariable": kind.key_variable,
    }


def _not_http(dialect: FlagDialect) -> list[str]:
    return [name for name in dialect.protocol if not Flags([name], dialect.name).facts.reach.is_plain_http]
