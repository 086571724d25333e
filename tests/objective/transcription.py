"""The six steps of docs/objectives.md, word for word on networkx, with one d-separation query for each test."""

import networkx as nx

from tests.graph.oracles import expanded


def separated(dag, left, right, given):
    return nx.is_d_separator(dag, set(left), set(right), set(given))


def below(dag, starts, avoiding=()):
    """The starts, and all that they reach by directed paths that avoid some nodes."""
    rest = dag.subgraph(set(dag) - set(avoiding))
    return set(starts).union(*(nx.descendants(rest, start) for start in starts))


def naive_objective(graph):
    declared = expanded(graph)
    role = dict.fromkeys(declared, "latent") | {node.name: node.role for node in graph.nodes}
    features, latent, unseen, selection = (
        {name for name in declared if role[name] == kind} for kind in ("feature", "latent", "unseen", "selection")
    )
    atomic = {node.name for node in graph.nodes if node.atomic}

    # 1. Integrate out the unseen nodes.
    choice = below(declared.reverse(), {"y"}, avoiding=set(declared) - latent - {"y"})
    readers = {node for node in choice if unseen & set(declared.pred[node])}
    evidence = (features | {"e"}) - below(declared, readers)
    data = declared.copy()
    for reader in readers:
        hidden = unseen & set(declared.pred[reader])
        data.remove_edges_from((parent, reader) for parent in hidden)
        data.add_edges_from(
            (seen, reader) for seen in evidence if not separated(declared, {seen}, hidden, evidence - {seen})
        )
    order = [node for node in nx.lexicographical_topological_sort(data) if node in features]

    # 2. Find the stable set.
    sources = below(data.reverse(), {"e"}, avoiding=set(data) - latent - unseen - {"e"})
    start = features & below(data.reverse(), {"e", "y"} | selection)
    stable, stable_set = separated(data, "y", "e", start | selection), set()
    if stable:
        stable_set, moved = set(start), below(data, sources, avoiding="y")
        for node in [node for node in order if node not in moved] + [node for node in order if node in moved]:
            if separated(data, "y", "e", stable_set | {node} | selection):
                stable_set.add(node)
        stable_set -= {
            node for node in stable_set - start if separated(data, {node}, "y", stable_set - {node} | selection)
        }

    # 3. Mark what shifts.
    shifted = below(data, sources, avoiding=stable_set | {"y"})

    # 4. Split.
    core = {node: f"{node}°" for node in shifted - atomic - sources - selection}
    split = data.copy()
    for node in core:
        split.add_edge(core[node], node)
        split.add_edges_from((parent, core[node]) for parent in data.pred[node] if parent not in shifted)
        split.add_edges_from((core[parent], core[node]) for parent in data.pred[node] if parent in core)
    targets = set(stable_set)
    for node in order:
        target = core.get(node) if node in shifted else node
        if target and (not stable or separated(split, "e", "y", targets | {target} | selection)):
            targets.add(target)

    # 5. Prune.
    tested = split if stable else split.subgraph(set(split) - sources - (selection & shifted))
    targets -= {t for t in targets if separated(tested, {t}, "y", (targets - {t} | selection) & set(tested))}
    penalize = sorted(node for node in core if core[node] in targets)

    # 6. Choose the constraint.
    invariance = None
    if targets and separated(split, targets, "e", {"y"} | selection):
        invariance = "conditional"
    elif targets and separated(split, targets, "e", selection):
        invariance = "marginal"

    def given_for(node):
        if invariance:
            return ["y"] if invariance == "conditional" else []
        for given in (["y"], []):
            if separated(split, {core[node]}, "e", {*given, *selection}):
                return given
        allowed = (features - shifted) | {"y"} | selection
        for included in ({"y"} | selection, selection):
            found = nx.find_minimal_d_separator(split, core[node], "e", included=included, restricted=allowed)
            if found is not None:
                return sorted(found - selection)
        return None

    givens = {node: given_for(node) for node in penalize}
    valid = sorted({tuple(given) for given in givens.values() if given is not None})
    status = "none_valid" if None in givens.values() else "enforce" if penalize else "none_needed"
    return {
        "status": status if targets else "no_signal",
        "invariance": invariance,
        "stable": stable,
        "keep": sorted(targets & features),
        "penalize": penalize,
        "drop": sorted((features | unseen) - targets - set(penalize)),
        "constraints": [
            {"features": [node for node in penalize if givens[node] == list(given)], "given": list(given)}
            for given in valid
        ],
    }
