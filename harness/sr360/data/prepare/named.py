"""A dataset plugin in the store: prepared once, then opened and verified by its manifest."""

from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from sr360.console import map_with_progress, say
from sr360.data.panorama import Panorama
from sr360.data.prepare.choosing import choose_images
from sr360.data.prepare.gather import Gatherer, inspect
from sr360.data.prepare.manifest import Manifest, SourceFile
from sr360.data.sources import LocalSource, obtain_all
from sr360.errors import InputError, refuse_all, unknown_name
from sr360.files import digest, file_sha256
from sr360.plugins.dataset import Catalogue
from sr360.store import Store


class NamedDataset:
    def __init__(self, name: str, catalogue: Catalogue, store: Store) -> None:
        self.plugin, self.catalogue, self.store = catalogue.dataset(name), catalogue, store
        self.sources = {
            key: LocalSource(key, source, catalogue.owner(key).folder, store)
            for key, source in catalogue.sources(self.plugin).items()
        }
        said = [
            member.model_dump(mode="json", exclude={"folder", "description", "sources"})
            for member in catalogue.family(self.plugin)
        ]
        self.definition = digest(said, [source.key for source in self.sources.values()])
        self.manifest_path = store.path("manifests", f"{name}-{self.definition[:8]}.json")

    @property
    def roots(self) -> dict[str, Path]:
        return {name: source.root for name, source in self.sources.items()}

    def prepare(self, supplied: Mapping[str, str]) -> Manifest:
        """Does only what is not done yet. `supplied` are the user's own copies of sources."""
        for name, path in supplied.items():
            if name not in self.sources:
                raise unknown_name("source", name, self.sources)
            self.sources[name].supply(Path(path).expanduser())
        obtain_all(list(self.sources.values()), self.store)
        self.manifest_path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.manifest_path.with_suffix(".lock")):
            if not self.manifest_path.exists():
                gatherer = Gatherer(self.catalogue, self.roots)
                images = choose_images(self.plugin, gatherer, self.store)
                checksums = {name: source.checksums() for name, source in self.sources.items()}
                Manifest(
                    dataset=self.plugin.name,
                    definition=self.definition,
                    sources=checksums,
                    images=images,
                    dropped=gatherer.dropped,
                ).write(self.manifest_path)
                if gatherer.dropped:
                    say(f"Left out {len(gatherer.dropped)} images. {self.manifest_path} says why.")
        return Manifest.read(self.manifest_path)

    def splits(self, manifest: Manifest) -> dict[str, list[Panorama]]:
        splits: dict[str, list[Panorama]] = {}
        problems, roots = [], self.roots
        for entry, image in zip(manifest.images, inspect(manifest.images, roots, self.store), strict=True):
            if isinstance(image, str):
                problems.append(image)
            elif image.path == roots[entry.file.source] / entry.file.path and image.sha256 != entry.file.sha256:
                problems.append(f"{image.path} has changed.")
            else:
                splits.setdefault(str(entry.split), []).append(image)
        refuse_all(
            f"The files differ from the manifest. `harness data prepare {self.plugin.name}` restores what it unpacked. "
            f"To accept them as another dataset, delete {self.manifest_path}.",
            problems,
        )
        return splits

    def damage(self) -> dict[SourceFile, str]:
        """Hashes every file of the manifest afresh, and says what is wrong with those that differ."""
        if not self.manifest_path.exists():
            raise InputError(f"'{self.plugin.name}' is not prepared. Run: harness data prepare {self.plugin.name}")
        roots = self.roots
        files = [
            file for entry in Manifest.read(self.manifest_path).images for file in (entry.file, *entry.inputs.values())
        ]

        def problem(file: SourceFile) -> str | None:
            path = roots[file.source] / file.path
            if not path.is_file():
                return f"{path} is missing."
            return f"{path} has changed." if file_sha256(path) != file.sha256 else None

        return {
            file: text for file, text in zip(files, map_with_progress("Verifying", problem, files), strict=True) if text
        }

    def repair(self) -> None:
        """Discards damaged sources, so that `prepare` unpacks them again."""
        for name in {file.source for file in self.damage()} if self.manifest_path.exists() else ():
            self.sources[name].discard_unpacked()
