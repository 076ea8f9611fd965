"""What the hooks for `torch.compile` and `jax.jit` share."""

from difffuzz.usercode.audit.record.callers import Whereabouts, place_among
from difffuzz.usercode.audit.record.watchers import Watchers
from difffuzz.usercode.audit.records import Observation, Place, own_failure
from difffuzz.usercode.graphs.compare import first_difference
from difffuzz.usercode.graphs.graph import Graph, Step

MAX_COMPARED_ELEMENTS = 2**26  # in its inputs, of which a comparison holds several copies


def is_due(calls: int) -> bool:
    """Whether to judge this call of a compiled function: its 1st, 16th, 256th and so on."""
    return calls.bit_count() == 1 and calls.bit_length() % 4 == 1


def whereabouts_of(step: Step, outer: Place) -> Whereabouts:
    return Whereabouts(place_among(step.lines, outer), step.module)


def hold_to_eager(graph: Graph, api: str, backend: str, place: Place, watchers: Watchers) -> None:
    recorder = watchers.recorder
    if graph.is_random:
        recorder.count_unjudged(api, place, "its random numbers differ from those of an eager run")
        return
    if graph.elements > MAX_COMPARED_ELEMENTS:
        reason = f"it takes over {MAX_COMPARED_ELEMENTS:,} numbers, and is not held to an eager run"
        recorder.count_unjudged(api, place, reason)
        return
    if (api, place) in watchers.miscompiled:
        return
    try:
        difference = first_difference(graph)
    except Exception as error:
        recorder.count_unjudged(api, place, own_failure("compare", error))
        return
    recorder.totals.compared += 1
    if difference:
        watchers.miscompiled.add((api, place))
        step, library = difference.step, backend.partition(":")[0]
        observation = Observation(
            api,
            whereabouts_of(step, place).place if step else place,
            f"{api} gives another result than an eager run{difference.where}",
            *("value", difference.severity, "reference", difference.got, difference.want),
            *(difference.dtype, difference.elements, library, backend),
        )
        watchers.journal.write(observation)
