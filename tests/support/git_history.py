"""A real git repository with a straight history."""

import subprocess


def git(repository, *arguments, **options):
    identity = ["-c", "user.name=A Developer", "-c", "user.email=dev@example.org"]
    command = ["git", "-C", repository, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.strip()


def make_history(repository, trees):
    """One commit for each mapping of file names to text, tagged v6.1 to v6.2. Returns their ids."""
    repository.mkdir()
    git(repository, "init", "--initial-branch=main")
    script = ""
    for number, files in enumerate(trees):
        script += f"commit refs/heads/main\ncommitter A Developer <dev@example.org> {10**9 + number} +0000\n"
        script += f"data <<END\nChange number {number}\nEND\ndeleteall\n"
        script += "".join(f"M 755 inline {name}\ndata <<END\n{text}\nEND\n" for name, text in files.items())
    git(repository, "fast-import", "--quiet", input=script)
    commits = git(repository, "rev-list", "--reverse", "main").split()
    git(repository, "tag", "v6.1", commits[0])
    git(repository, "tag", "--annotate", "--message=6.2", "v6.2", commits[-1])
    return commits
