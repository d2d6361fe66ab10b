-- The class of graphs, and what builds and runs one. What an op's type means is left to a dialect:
-- tg's own ops for a traced graph, and ONNX's for a loaded one.
local Module = require "tg.nn.module"
local attributes = require "tg.graph.attributes"
local check = require "tg.base.check"
local define = require "tg.ops"
local fields = require "tg.nn.fields"
local generators = require "tg.ops.generators"
local listing = require "tg.graph.listing"
local printable = require "tg.text.printable"
local types = require "tg.graph.attribute_types"

---One step of a graph. Values go by name, and "" stands for an absent one.
---@class tg.GraphOp
---@field type string
---@field name string
---@field inputs string[]
---@field outputs string[]
---@field attrs tg.Attributes
---@field domain? string of an ONNX op outside the standard set

---What is known of a value. A size that may vary is a name, or "?".
---@class tg.GraphValue
---@field dtype? string
---@field shape? (integer|string)[]

---A list of ops that is called, trained and saved as a module is.
---@class tg.Graph: tg.Module
---@field ops tg.GraphOp[] in the order in which they run
---@field attrs tg.Attributes
---@field inputs string[]
---@field outputs string[]
---@field tensors table<string, tg.Tensor> the parameters and constants, by name
---@field values table<string, tg.GraphValue>
---@overload fun(...: any): any
local Graph = Module:extend "Graph" --[[@as tg.Graph]]
Graph[types.MARK] = "graph"

---What is private to one graph. Its maker may add fields.
---@class tg.graph.Dialect
---@field name "tg"|"onnx"
---@field forward fun(graph: tg.Graph, ...: any): any ...
---@field [any] any

local graphs = { Graph = Graph }

-- It is held in a closure, out of reach of scripts and of walks over a module's fields.
local DIALECT = {}

-- Those walks also pass over tables that have a metatable.
local OPS, OP, VALUES = { __name = "tg.GraphOps" }, { __name = "tg.GraphOp" }, {}

function OP:__tostring() return listing.op(self, {}) end

---A graph with nothing in it.
---@param dialect tg.graph.Dialect
---@return tg.Graph
function graphs.new(dialect)
  return setmetatable({
    ops = setmetatable({}, OPS),
    attrs = attributes.new(),
    inputs = {},
    outputs = {},
    tensors = {},
    values = setmetatable({}, VALUES),
    [DIALECT] = function() return dialect end,
  }, Graph)
end

---@param who string
---@param graph any
---@return tg.graph.Dialect
function graphs.dialect_of(who, graph)
  local is_graph = getmetatable(graph) == Graph
  check.expect(is_graph, who, "the graph", "one from tg.trace or tg.onnx.load", graph)
  return graph[DIALECT]()
end

---@param graph tg.Graph
---@param op { type: string, name: string, inputs: string[], outputs: string[], attrs: tg.Attributes?, domain: string? }
---@return tg.GraphOp
function graphs.add_op(graph, op)
  op.attrs = op.attrs or attributes.new()
  graph.ops[#graph.ops + 1] = setmetatable(op, OP)
  return op
end

---Hold a tensor by reference. One from `tg.param` is a parameter, and any other a buffer,
---except a generator's state, which must be neither moved nor loaded with the graph.
---@param graph tg.Graph
---@param name string
---@param tensor tg.Tensor
function graphs.add_tensor(graph, name, tensor)
  local buffers = fields.buffers[graph.tensors] or {}
  graph.tensors[name], fields.buffers[graph.tensors] = tensor, buffers
  graph.values[name] = graph.values[name]
    or { dtype = tensor.dtype, shape = tensor.shape:totable() }
  buffers[name] = not (define.parameters[tensor] or generators.is_state(tensor)) and "saved" or nil
end

---For each name, the place of the last op that reads or makes it; none for the graph's outputs.
---@param graph tg.Graph
---@return table<string, integer>
local function last_uses(graph)
  local last = {}
  for place, op in ipairs(graph.ops) do
    for _, names in ipairs { op.inputs, op.outputs } do
      for _, name in ipairs(names) do
        last[name] = place
      end
    end
  end
  for _, name in ipairs(graph.outputs) do
    last[name] = nil
  end
  return last
end

---Run the ops in order, and forget each value after its last use.
---@param graph tg.Graph
---@param values table<string, any> the inputs by name; it ends up with the outputs
---@param apply fun(op: tg.GraphOp, inputs: tg.Packed): any ... gives the op's outputs
function graphs.run(graph, values, apply)
  local last = last_uses(graph)
  setmetatable(values, { __index = graph.tensors })
  for place, op in ipairs(graph.ops) do
    local inputs = { n = #op.inputs }
    for i, name in ipairs(op.inputs) do
      inputs[i] = values[name]
      if inputs[i] == nil and name ~= "" then
        check.fail(
          "graph",
          "%s reads %s, which nothing has made",
          printable(op.name),
          printable(name)
        )
      end
    end
    local outputs = { apply(op, inputs) }
    for _, name in ipairs(op.inputs) do
      if last[name] == place then values[name] = nil end
    end
    for i, name in ipairs(op.outputs) do
      if name ~= "" and last[name] ~= place then values[name] = outputs[i] end
    end
  end
end

function Graph.init() check.fail("Graph", "is made by tg.trace or tg.onnx.load") end

function Graph:forward(...) return graphs.dialect_of("forward", self).forward(self, ...) end

---The graph in Graphviz's DOT language.
---```lua
---tg.trace(tg.relu, tg.ones(2)):dot():match "%a+" --> digraph
---```
---@return string
function Graph:dot()
  graphs.dialect_of("dot", self)
  return require "tg.graph.drawing"(self)
end

function Graph:describe() return listing.graph(self) end

return graphs
