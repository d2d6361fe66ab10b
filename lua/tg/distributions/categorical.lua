-- The distribution over classes, which lie in the last dimension and count from 1.
local check = require "tg.base.check"
local common = require "tg.distributions.common"
local multinomial = require "tg.ops.multinomial"
local native = require "tg.native"
local operands = require "tg.ops.operands"
local tg = require "tg"

---@class tg.distributions
local distributions = common.distributions

---@class tg.Categorical
---@field probs tg.Tensor
---@field logits tg.Tensor
---@field mode tg.Tensor
---@field batch_shape tg.Shape
local Categorical = {}

---Classes as int64, of `sample_shape` followed by the batch's.
---```lua
---tg.distributions.Categorical(tg.tensor { 0.0, 1.0 }):sample { 3 } --> [2, 2, 2] int64 [3]
---```
---@param ... tg.Sizes|table `sample_shape` and `generator`
---@return tg.Tensor
function Categorical:sample(...)
  local shape, generator = common.sample_shape("sample", self.batch_shape, ...)
  local _ <close> = tg.no_grad()
  local probs, rows = self.probs, self.batch_shape:numel()
  local count = rows > 0 and tg.shape(shape):numel() // rows or 0
  local weights = probs:reshape(rows, probs.shape[-1]):to "float64"
  local drawn = multinomial.draw_with_replacement(weights, count, { generator = generator })
  return drawn.T:reshape(shape)
end

local gather = native.op("gather", "log_prob")

---The log-probability of each class in `value`, which broadcasts with the batch.
---```lua
---tg.distributions.Categorical(tg.tensor { 1.0, 3.0 }):log_prob(tg.tensor(2)):exp() --> 0.7500
---```
---@param value tg.Operand
---@return tg.Tensor
function Categorical:log_prob(value)
  local logits = self.logits
  local classes = operands.integers("log_prob", "the classes", value, logits.device)
  local shape = tg.broadcast_shapes(classes.shape, self.batch_shape):totable()
  classes = classes:expand(shape):unsqueeze(-1)
  shape[#shape + 1] = logits.shape[-1]
  return gather(logits:expand(shape), -1, classes):squeeze(-1)
end

---The entropy, in nats.
---```lua
---tg.distributions.Categorical(tg.tensor { 0.5, 0.5 }):entropy() --> 0.6931
---```
---@return tg.Tensor
function Categorical:entropy()
  local logits = self.logits
  return -(self.probs * tg.where(logits:eq(-math.huge), 0, logits)):sum(-1)
end

local metatable = common.kind("Categorical", Categorical, {
  probs = function(categorical) return categorical.logits:softmax(-1) end,
  logits = function(categorical) -- kept from 0 and 1 as in PyTorch, so that gradients stay finite
    local eps = tg.finfo(categorical.probs.dtype).eps
    return categorical.probs:clamp(eps, 1 - eps):log()
  end,
  mode = function(categorical) return categorical.probs:argmax(-1) end,
})

common.divergences[metatable] = function(p, q)
  local shares, others = p.probs, q.probs
  if shares.shape[-1] ~= others.shape[-1] then
    check.fail(
      "kl_divergence",
      "one has %d classes, and the other %d",
      shares.shape[-1],
      others.shape[-1]
    )
  end
  local is_absent = shares:eq(0)
  local is_ruled_out = rawget(q, "probs") and others:eq(0) or q.logits:eq(-math.huge)
  local terms = shares * tg.where(is_absent | is_ruled_out, 0, p.logits - q.logits)
  return tg.where(is_ruled_out & ~is_absent, math.huge, terms):sum(-1)
end

---A choice among the classes in the last dimension: `Categorical(probs)`, which need not sum to 1, or
---`Categorical { logits = x }`. It has the fields `probs`, `logits`, `mode` and `batch_shape`. The
---values are checked, for which a GPU is waited for, unless `validate_args` is false.
---```lua
---tg.distributions.Categorical(tg.tensor { 1.0, 3.0 }).probs --> [0.2500, 0.7500] float32 [2]
---```
---@param ... tg.Operand|table `probs`, `logits` and `validate_args`
---@return tg.Categorical
function distributions.Categorical(...)
  local who = "Categorical"
  local probs, logits, validate_args =
    check.arguments(who, { "probs", "logits", "validate_args" }, ...)
  if (probs == nil) == (logits == nil) then check.fail(who, "needs either probs or logits") end
  local given = operands.tensor(who, probs or logits)
  local batch = given.shape:totable()
  if (table.remove(batch) or 0) == 0 then
    check.fail(who, "needs classes in a last dimension, not the shape %s", given.shape)
  end
  local self = { batch_shape = tg.shape(batch) }
  common.is_plain[self] = not tg.is_tensor(probs or logits)
  if probs then
    self.probs = given / given:sum(-1, true)
    local function holds() return given:ge(0) & self.probs:isfinite() end
    common.validate(
      who,
      validate_args,
      holds,
      "probs must be finite, not negative, and not all 0 in a row"
    )
  else
    self.logits = given:log_softmax(-1)
    local function holds() return ~self.logits:isnan() end
    common.validate(who, validate_args, holds, "logits must not be NaN, +inf, or all -inf in a row")
  end
  return setmetatable(self, metatable)
end
