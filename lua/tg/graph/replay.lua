-- Running a traced graph: each op is called as the traced function called it, with the attributes
-- that it has now. So the tape records it as ever.
local attributes = require "tg.graph.attributes"
local check = require "tg.base.check"
local graphs = require "tg.graph.class"
local native = require "tg.native"
local printable = require "tg.text.printable"
local templates = require "tg.graph.templates"
local tg = require "tg"

---@class tg.graph.Traced: tg.graph.Dialect
---@field capture tg.Capture
---@field steps table<tg.GraphOp, tg.CapturedOp> what each op was made from
---@field arguments tg.graph.Template
---@field results tg.graph.Template
---@field examples tg.Tensor[] copies of the arguments that were traced
---@field frozen string[] the tensors that were not tracked then
---@field written table<string, true> the tensors that a call may change
---@field record fun(tensors: tg.Tensor[]): tg.Capture traces the function again

local replay = {}

---Which input, or which output, of an op holds positions.
---@type table<string, { input: integer?, output: integer? }>
replay.POSITIONS = {}

for port, names in pairs {
  [{ input = 2 }] = "gather index_select scatter scatter_add index_copy index_add cross_entropy",
  [{ output = 1 }] = "argmax argmin searchsorted nonzero",
  [{ output = 2 }] = "sort topk kthvalue median max_pool adaptive_max_pool",
} do
  for name in names:gmatch "%S+" do
    replay.POSITIONS[name], replay.POSITIONS[name .. "_"] = port, port
  end
end

---The ops that are not called by their signature.
---@type table<string, function> each takes the inputs and the attributes
local SPECIAL = {}

function SPECIAL.detach(inputs) return native.detach(inputs[1]) end

for _, name in ipairs { "cat", "stack" } do
  SPECIAL[name] = function(inputs, attrs)
    return tg[name](table.move(inputs, 1, inputs.n, 1, {}), attrs.dim)
  end
end

function SPECIAL.split(inputs, attrs)
  local parts = inputs[1]:split(attrs.sizes, attrs.dim)
  return table.unpack(parts)
end

function SPECIAL.unbind(inputs, attrs) return table.unpack(inputs[1]:unbind(attrs.dim)) end

local functions = {}

local NO_STEP = { attr_names = {}, leading = math.maxinteger }

---@param op_type string
---@param step tg.CapturedOp
---@param inputs tg.Packed
---@param attrs table<string, any>
---@return tg.Tensor ...
local function dispatch(op_type, step, inputs, attrs)
  local arguments, names = {}, step.attr_names
  for i = 1, inputs.n do
    arguments[i <= step.leading and i or i + #names] = inputs[i] or attrs["operand" .. i]
  end
  for i, name in ipairs(names) do
    arguments[step.leading + i] = attrs[name]
  end
  functions[op_type] = functions[op_type] or native.op(op_type:gsub("_$", ""), op_type)
  return functions[op_type](table.unpack(arguments, 1, inputs.n + #names))
end

---@param op_type string
---@param step tg.CapturedOp
---@param inputs tg.Packed
---@param attrs table<string, any>
---@return tg.Tensor ...
local function dispatch_from_base(op_type, step, inputs, attrs)
  local port, shift = replay.POSITIONS[op_type], 1 - check.integer(op_type, "base", attrs.base)
  if port.input then inputs[port.input] = inputs[port.input]:to "int64" + shift end
  local shifted = setmetatable(
    { ignore_index = attrs.ignore_index and attrs.ignore_index + shift },
    { __index = attrs }
  )
  local outputs = { dispatch(op_type, step, inputs, shifted) }
  if port.output then outputs[port.output] = outputs[port.output] - shift end
  return table.unpack(outputs)
end

---@param step tg.CapturedOp
---@param inputs tg.Packed
---@param attrs table<string, any>
---@return tg.Tensor ...
local function call_custom(step, inputs, attrs)
  local given, outputs = templates.fill(step.arguments, inputs), {}
  local arguments = table.move(given, 1, given.n, 1, {})
  for _, name in ipairs(step.attr_names) do
    arguments[tonumber(name:match "%d+")] = attrs[name]
  end
  templates.take(step.op, table.pack(step.call(table.unpack(arguments, 1, given.n))), outputs)
  return table.unpack(outputs)
end

---@param op tg.GraphOp
---@param step tg.CapturedOp?
---@param inputs tg.Packed
---@param attrs table<string, any>
---@return tg.Tensor ...
function replay.apply(op, step, inputs, attrs)
  if step and step.call then return call_custom(step, inputs, attrs) end
  if SPECIAL[op.type] then return SPECIAL[op.type](inputs, attrs) end
  local is_shifted = replay.POSITIONS[op.type] and (attrs.base or 1) ~= 1
  return (is_shifted and dispatch_from_base or dispatch)(op.type, step or NO_STEP, inputs, attrs)
end

---@param graph tg.Graph
---@param tensors tg.Tensor[] its inputs
---@param values table<string, tg.Tensor> that stand in for the graph's own tensors
---@param apply fun(op: tg.GraphOp, inputs: tg.Packed): ...
---@return tg.Tensor[]
function replay.run(graph, tensors, values, apply)
  for i, name in ipairs(graph.inputs) do
    values[name] = tensors[i]
  end
  graphs.run(graph, values, apply)
  local outputs = {}
  for i, name in ipairs(graph.outputs) do
    outputs[i] = values[name]
      or check.fail("graph", "nothing has made its output %s", printable(name))
  end
  return outputs
end

---The keys of an op's attributes that mean nothing to the op itself.
---@param graph tg.Graph
---@param op tg.GraphOp
---@return string[]
function replay.extra_keys(graph, op)
  local is_own, keys = { base = replay.POSITIONS[op.type] }, {}
  for _, name in ipairs((graphs.dialect_of("graph", graph).steps[op] or NO_STEP).attr_names) do
    is_own[name] = true
  end
  for _, key in ipairs(op.attrs:keys()) do
    local is_operand = op.inputs[tonumber(key:match "^operand(%d)$")] == ""
    keys[#keys + 1] = not (is_own[key] or is_operand) and key or nil
  end
  return keys
end

---The tensors among a call's arguments, which must be like those that were traced. Other arguments
---may be left out.
---@param dialect tg.graph.Traced
---@param ... any
---@return tg.Tensor[]
local function read_arguments(dialect, ...)
  local tensors, traced = {}, dialect.arguments.fields --[[@as table]]
  local given = templates.take("graph", { ... }, tensors).fields --[[@as table]]
  for i = 1, math.max(select("#", ...), traced.n.value) do
    if
      (given[i] or traced[i] and traced[i].has_tensors) and not templates.agree(given[i], traced[i])
    then
      check.fail(
        "graph",
        "argument %d is not like the one that was traced; trace the function again",
        i
      )
    end
  end
  for i, x in ipairs(tensors) do
    local example = dialect.examples[i]
    if x.shape ~= example.shape or x.dtype ~= example.dtype then
      local message =
        "input %d is %s %s, but was traced as %s %s; trace the function again, or use tg.compile"
      check.fail("graph", message, i, x.dtype, x.shape, example.dtype, example.shape)
    end
  end
  return tensors
end

---The tensors that a graph makes follow its inputs from one device to another.
---@param dialect tg.graph.Traced
---@param tensors tg.Tensor[]
---@return table<string, string> moves the device of today's input, by that of the one traced
local function find_moves(dialect, tensors)
  local moves = {}
  for i, x in ipairs(tensors) do
    local traced = dialect.examples[i].device
    if x.device ~= traced then moves[traced] = x.device end
  end
  return moves
end

---@param graph tg.Graph
---@param ... any
---@return any ...
function replay.forward(graph, ...)
  local dialect = graphs.dialect_of("graph", graph) --[[@as tg.graph.Traced]]
  for _, name in ipairs(native.is_recording() and dialect.frozen or {}) do
    if graph.tensors[name] and not graph.tensors[name].stop_gradient then
      local message =
        "%s had stop_gradient when it was traced, so its gradient is unknown; trace again"
      check.fail("graph", message, printable(name))
    end
  end
  local tensors = read_arguments(dialect, ...)
  local moves = find_moves(dialect, tensors)
  local outputs = replay.run(graph, tensors, {}, function(op, inputs)
    local attrs = attributes.view(op.attrs)
    local device = moves[attrs.device]
    if device then attrs = setmetatable({ device = device }, { __index = attrs }) end
    return replay.apply(op, dialect.steps[op], inputs, attrs)
  end)
  local results = templates.fill(dialect.results, outputs)
  return table.unpack(results, 1, results.n)
end

return replay
