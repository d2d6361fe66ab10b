-- The same elements in another order, or repeated.
local check = require "tg.base.check"
local define = require "tg.ops.define"
local native = require "tg.native"
local operands = require "tg.ops.operands"
local parts = require "tg.ops.parts"
local stand_ins = require "tg.base.stand_ins"
local views = require "tg.ops.views"

---@class tg.Methods
local ops = define.methods

---@param value any an integer, a shape or a list
---@return any[]
local function as_list(value)
  if native.is_shape(value) then return value:totable() end
  return type(value) == "table" and value or { value }
end

---A view with the dimensions `source` moved to the places `destination`, and the others in order.
---```lua
---tg.zeros(2, 3, 4):movedim(1, -1).shape --> [3, 4, 2]
---```
---@param x tg.Tensor
---@param source integer|integer[]
---@param destination integer|integer[]
---@return tg.Tensor
function ops.movedim(x, source, destination)
  local rank, order, is_moved = check.tensor("movedim", x).ndim, {}, {}
  local from, to =
    check.dimensions("movedim", source, rank), check.dimensions("movedim", destination, rank)
  if #from ~= #to then check.fail("movedim", "%d dimensions cannot go to %d places", #from, #to) end
  for i = 1, math.min(#from, rank) do
    order[to[i]], is_moved[from[i]] = from[i], true
  end
  local place = 1
  for dim = 1, rank do
    while order[place] do
      place = place + 1
    end
    if not is_moved[dim] then order[place] = dim end
  end
  return x:permute(order)
end

local REVERSED = { -1, 1, -1 }

---A copy of `x` reversed along `dims`; by default, along all. `x[{ { -1, 1, -1 } }]` is a view.
---```lua
---tg.range(1, 3):flip() --> [3, 2, 1] int64 [3]
---```
---@param x tg.Tensor
---@param ... integer|integer[]|{ dims: integer|integer[] } the dimensions, as a list or one by one
---@return tg.Tensor
function ops.flip(x, ...)
  local rank, items = check.tensor("flip", x).ndim, {}
  local dims = select("#", ...) > 1 and { ... } or ...
  if type(dims) == "number" and rank > 0 then
    return views.along(x, check.dimension("flip", dims, rank), REVERSED):clone()
  elseif
    check.is_options(dims) and next(dims --[[@as table]])
  then
    dims = check.options("flip", dims, { dims = true }).dims
  end
  for dim = 1, rank do
    items[dim] = dims == nil and REVERSED or {}
  end
  for _, dim in ipairs(check.dimensions("flip", dims or {}, rank)) do
    items[dim] = items[dim] and REVERSED
  end
  return x[items]:clone()
end

---A copy with the elements moved `shifts` places along `dims`; those that pass the end come round to
---the start. Without `dims`, it rolls the flattened elements.
---```lua
---tg.range(1, 4):roll(1) --> [4, 1, 2, 3] int64 [4]
---```
---@param x tg.Tensor
---@param shifts integer|integer[]
---@param dims? integer|integer[]|{ dims: integer|integer[] }
---@return tg.Tensor
function ops.roll(x, shifts, dims)
  local rolled = check.tensor("roll", x)
  if check.is_options(dims) then dims = check.options("roll", dims, { dims = true }).dims end
  if dims == nil or x.ndim == 0 then rolled = x:flatten() end
  local distances, along = as_list(shifts), as_list(dims or 1)
  local count = check.list_length(along)
  if check.list_length(distances) ~= count then
    check.fail("roll", "needs one shift for each of %d dimensions", count)
  end
  for i = 1, count do
    local dim = check.dimension("roll", along[i], rolled.ndim)
    local size = rolled.shape[dim]
    local shift = check.integer("roll", "a shift", distances[i]) % math.max(size, 1)
    local halves = rolled:split({ size - shift, shift }, dim)
    rolled = parts.join("roll", { halves[2], halves[1] }, dim, true)
  end
  return rolled:reshape(x.shape)
end

---Repeat each block of `x` that spans the dimensions from `first` on, to make `dim` that much longer.
---@param who string
---@param x tg.Tensor
---@param first integer
---@param dim integer
---@param times integer
---@return tg.Tensor
local function repeat_blocks(who, x, first, dim, times)
  local sizes, blocks, length = x.shape:totable(), 1, 1
  for each, size in ipairs(sizes) do
    blocks, length = each < first and blocks * size or blocks, each < first and 1 or length * size
  end
  native.make_shape(who, math.max(blocks, 1), times, math.max(length, 1), 1) -- may overflow
  sizes[dim] = sizes[dim] * times
  local expanded = x:reshape(blocks, 1, length):expand(blocks, times, length)
  return native.op("clone", who)(expanded):reshape(native.make_shape(who, sizes))
end

---A copy of `x` laid end to end `counts[i]` times along each dimension. The counts line up with the
---last dimensions; if there are more of them, `x` gains leading ones.
---```lua
---tg.range(1, 2):tile(2) --> [1, 2, 1, 2] int64 [4]
---```
---@param x tg.Tensor
---@param ... tg.Sizes the counts, as a list or one by one
---@return tg.Tensor
function ops.tile(x, ...)
  local sizes, counts = check.tensor("tile", x).shape:totable(), native.make_shape("tile", ...)
  while #sizes < #counts do
    table.insert(sizes, 1, 1)
  end
  local tiled, is_copied = x:reshape(sizes), false
  for back = -1, -#counts, -1 do
    if counts[back] ~= 1 then
      local dim = #sizes + 1 + back
      tiled, is_copied = repeat_blocks("tile", tiled, dim, dim, counts[back]), true
    end
  end
  return is_copied and tiled or tiled:clone()
end

---Each position from 1 on, as often as `counts` says.
---@param counts tg.Tensor
---@return tg.Tensor
local function repeated_positions(counts)
  if #counts == 0 then return counts:to "int64" end
  if counts:min():item() < 0 then check.fail("repeat_interleave", "a count is negative") end
  local total = stand_ins.whole(counts):to("float64"):sum():item() -- an integer sum could wrap
  if total >= 2 ^ 53 then check.fail("repeat_interleave", "the counts' sum is too large") end
  local ends = counts:cumsum(1)
  local marks = native.op("empty", "repeat_interleave")(total + 1, "int64", counts.device):zero_()
  return marks:index_add_(1, ends + 1, 1):narrow(1, 1, total):cumsum(1) + 1
end

---A copy with each slice along `dim` repeated in its place: all `repeats` times, or each as often
---as a vector of counts says. Without `dim`, it repeats the flattened elements.
---```lua
---tg.range(1, 2):repeat_interleave(2) --> [1, 1, 2, 2] int64 [4]
---```
---@param x tg.Tensor
---@param repeats integer|integer[]|tg.Tensor
---@param dim? integer|{ dim: integer? }
---@return tg.Tensor
function ops.repeat_interleave(x, repeats, dim)
  local who = "repeat_interleave"
  dim = check.arguments(who, { "dim" }, dim)
  x = (check.tensor(who, x).ndim == 0 or dim == nil) and x:flatten() or x
  dim = check.dimension(who, dim or 1, x.ndim)
  if type(repeats) == "number" then
    return repeat_blocks(who, x, dim + 1, dim, check.integer(who, "repeats", repeats, 0))
  end
  local counts, size = operands.integers(who, "repeats", repeats), x.shape[dim]
  if counts.ndim > 1 or counts:numel() ~= 1 and counts:numel() ~= size then
    check.fail(
      who,
      "repeats has the shape %s, but dimension %d the size %d",
      counts.shape,
      dim,
      size
    )
  end
  local positions = repeated_positions(counts:expand(size))
  -- A list is worked out on the CPU, so that no GPU is waited for.
  if counts ~= repeats and x.device ~= "cpu" then positions = positions:to(x.device) end
  return native.op("index_select", who)(x, dim, positions)
end

---@alias tg.DiffOptions { n: integer?, dim: integer?, prepend: tg.Operand?, append: tg.Operand? }

---The differences `x[i + 1] - x[i]` along `dim` (the last by default), taken `n` times (once by
---default), after joining on `prepend` and `append`. Of bools, it tells which differ.
---```lua
---tg.tensor({ 1, 4, 9 }):diff() --> [3, 5] int64 [2]
---```
---@param x tg.Tensor
---@param ... integer|tg.Operand|tg.DiffOptions `n`, `dim`, `prepend`, `append`, by position or name
---@return tg.Tensor
function ops.diff(x, ...)
  local n, dim, prepend, append = check.arguments("diff", { "n", "dim", "prepend", "append" }, ...)
  if check.tensor("diff", x).ndim == 0 then check.fail("diff", "needs at least one dimension") end
  n, dim = check.integer("diff", "n", n or 1, 0), check.dimension("diff", dim or -1, x.ndim)
  if prepend ~= nil or append ~= nil or n == 0 then
    local pieces, edge = {}, x.shape:totable()
    edge[dim] = 1
    for _, piece in ipairs { prepend or false, x, append or false } do
      piece = piece and operands.tensor("diff", piece, x)
      pieces[#pieces + 1] = piece and (piece.ndim == 0 and piece:expand(edge) or piece) or nil
    end
    x = parts.join("diff", pieces, dim, true)
  end
  local subtract = x.dtype == "bool" and ops.ne or ops.sub
  for _ = 1, math.min(n, x.shape[dim]) do
    local length = x.shape[dim] - 1
    x = subtract(x:narrow(dim, 2, length), x:narrow(dim, 1, length))
  end
  return x
end
