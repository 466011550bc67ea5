"""Gives a restored sandbox the generator's commits back. Checkpoints do not hold its own repository."""

from farm.containers.box import Box
from farm.runs.run import Run
from sandbox.protocol import APP

MAX_COMMITS = 100


async def restore_commits(box: Box, run: Run) -> None:
    """What was uncommitted is so again, and its next commit still has something to say."""
    first, *rest = run.state.checkpoints
    if not rest:
        return
    commits = [first, *(checkpoint for checkpoint in rest if checkpoint.message)][-MAX_COMMITS:]
    script = b"reset refs/heads/main\n"
    for checkpoint in commits:
        message = (checkpoint.message or "Start").encode()
        head = f"commit refs/heads/main\ncommitter Generator <> {int(checkpoint.at.timestamp())} +0000\n".encode()
        script += b'%bdata %d\n%b\nM 040000 %b ""\n\n' % (head, len(message), message, checkpoint.tree.encode())
    await box.run(f"git -C {APP} index-pack --stdin", run.objects.pack_of(*(c.tree for c in commits)))
    await box.run(f"git -C {APP} fast-import --quiet --force && git -C {APP} reset -q", script)
