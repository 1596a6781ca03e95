from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable


def group_by[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Groups in the order of their first items, which need not be sorted."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
