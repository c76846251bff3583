"""A real bare repository, and a person's working copy of it."""

import subprocess


def git(folder, *arguments):
    identity = ["-c", "user.name=Someone", "-c", "user.email=someone@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, capture_output=True, text=True, check=True
    )
    return done.stdout.strip()


class Remote:
    def __init__(self, folder, files=None):
        folder.mkdir(exist_ok=True)
        self.path, self.copy = folder / "remote.git", folder / "copy"
        git(folder, "init", "--bare", "--initial-branch=trunk", self.path)
        git(folder, "init", "--initial-branch=trunk", self.copy)
        self.push(files or {"README.md": "A blog.\n"})

    def push(self, files):
        if self.branches:
            self.pull()
        for name, text in files.items():
            (self.copy / name).parent.mkdir(parents=True, exist_ok=True)
            (self.copy / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        git(self.copy, "add", "--all")
        git(self.copy, "commit", "--message", "By hand")
        git(self.copy, "push", self.path, "trunk")

    def pull(self):
        git(self.copy, "pull", "--ff-only", self.path, "trunk")
        return self.copy

    def add_submodule(self, url, path):
        git(self.copy, "-c", "protocol.file.allow=always", "submodule", "add", "-b", "trunk", url, path)
        self.push({})

    @property
    def branches(self):
        return git(self.path, "for-each-ref", "--format=%(refname:short)").split()

    def subjects(self, branch="trunk"):
        return git(self.path, "log", "--format=%s", branch).splitlines()

    def show(self, path, branch="trunk"):
        return git(self.path, "show", f"{branch}:{path}")

    def files(self):
        """Each file of the main branch, as bytes."""
        return {name: (self.copy / name).read_bytes() for name in git(self.pull(), "ls-files").split("\n")}

    def hook(self, name, script):
        path = self.path / "hooks" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path
