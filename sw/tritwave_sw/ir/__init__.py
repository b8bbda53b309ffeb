"""The typed graph IR that the golden model, the compiler and training consume.

`Network.graph` is a `graph.Graph`. Its `nodes` are in execution order, one for each layer:

    for node in network.graph.nodes:
        lower = get_handler(LOWERINGS, node.operator, "the compiler")

    node.operator       the layer: an instance of a class in `registry.OPERATOR_TYPES`
    node.label          "layer 3", for error messages
    node.input          a `tensors.Tensor`: `graph.input`, or the output of node `node.source`
    node.output         a `Tensor`, with `name`, `dtype`, `layout`, `shape`, `low` and `high`
    node.residual       None, or the output of node `node.residual_source`
    node.history        the node's state: None, or a `graph.History` of its last inputs
    node.operand_shape  the shape that the operator's weights apply to

A history is of one of two kinds. `HistoryKind.MAPS` holds the feature maps under the taps of a
`TemporalConv`. `HistoryKind.VECTORS` belongs to the first node on sequences, and holds the vectors
that form the sequence. `graph.outputs` names the results; a classifier's is "scores".
The operators of `quantised` have no history: their state starts at zero, without a warm-up.

Do not test an operator's class or the rank of its weights. Read `operator.input_layout`
(`Layout.MAP` or `Layout.SEQUENCE`, which also distinguishes the two kinds of classifier) or
`node.output.layout`, or dispatch through a table.

`registry.OPERATOR_TYPES` is the one registry of operator types. Each consumer has one dictionary,
keyed by operator class, and reads it with `registry.get_handler`, which raises
`UnknownOperatorError` (an `InputError`) for a class without an entry. `get_handler` also serves
tables keyed by the class of `graph.encoder`, the input encoder.
"""
