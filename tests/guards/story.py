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

    def __getitem__(self, name):
        return self.heard[name]


def notices(finished, topic):
    return [notice.text for notice in finished.run.state.notices if notice.topic == topic]
