from iolab_agent.wire.base import WireModel


class Trace(WireModel):
    pass
