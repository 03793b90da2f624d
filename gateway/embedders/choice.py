"""Opens the model that `[embeddings]` names."""

from collections.abc import Mapping
from pathlib import Path

from gateway.core.errors import EmbedderUnavailable
from gateway.core.settings import Settings
from gateway.memory.meaning.model import Model
from gateway.upstream.choice import Upstream


def open_model(folder: Path, environ: Mapping[str, str], settings: Settings, download: bool) -> Model:
    """`folder` is that of the settings file, from which a relative path starts."""
    name, upstream_name = settings.embeddings.model, settings.embeddings.upstream
    if upstream_name is not None:
        from gateway.embedders.remote import RemoteEmbedder  # here, so that other commands do not load aiohttp

        upstream = Upstream(upstream_name, settings.upstreams[upstream_name])
        return Model(name, RemoteEmbedder(upstream, name, environ), upstream.locality_of(name))
    try:
        from gateway.embedders.local import LocalEmbedder  # here, since the extra may be missing

        path = folder / Path(name).expanduser()
        is_folder = path.is_dir() or name.startswith((".", "/", "~"))
        return Model(name, LocalEmbedder(path if is_folder else name, download=download))
    except ImportError:
        raise EmbedderUnavailable(f"{name} needs the `semantic` extra, which is not installed") from None
    except EmbedderUnavailable:
        raise
    except Exception as error:  # the three libraries' errors have no other base in common
        raise EmbedderUnavailable(f"{name} cannot be loaded: {str(error).partition(chr(10))[0]}") from None
