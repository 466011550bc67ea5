"""A generator's script whose turns have names, so that tests can ask what each one brought back."""

from tests.support.model import bash


class Story:
    def __init__(self, model):
        self.model, self.heard, self.seen, self._last = model, {}, {}, "prompt"

    def turn(self, name, reply, look=None):
        """`look` runs while the agent waits for this turn, and `seen` keeps what it returns. Text is a command."""
        before, self._last = self._last, name

        def entry(request):
            self.heard[before] = request.new
            if look:
                self.seen[name] = look()
            return bash(reply) if isinstance(reply, str) else reply

        self.model.script("generator", entry)

    def reject(self, error):
        """Refuses this conversation for good. The script goes on in a new one."""
        script, before, self._last = self.model.scripts["generator"], self._last, f"{self._last}, handed over"

        def entry(request):
            if any(message["role"] == "assistant" for message in request.body["messages"]):
                self.heard.setdefault(before, request.new)
                return error
            script.popleft()
            return script.popleft()(request)

        entry.forever = True
        script.append(entry)

    def __getitem__(self, name):
        return self.heard[name]


def settings(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def notices(finished, topic):
    return [notice.text for notice in finished.run.state.notices if notice.topic == topic]
