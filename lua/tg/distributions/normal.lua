-- The normal distribution.
local check = require "tg.base.check"
local common = require "tg.distributions.common"
local gaussian = require "tg.ops.gaussian"
local operands = require "tg.ops.operands"
local random = require "tg.ops.random"
local stand_ins = require "tg.base.stand_ins"
local tg = require "tg"

---@class tg.distributions
local distributions = common.distributions

---@class tg.Normal
---@field loc tg.Tensor
---@field scale tg.Tensor
---@field batch_shape tg.Shape
---@field mean tg.Tensor
---@field mode tg.Tensor
---@field stddev tg.Tensor
---@field variance tg.Tensor
local Normal = {}

---Samples through which gradients reach `loc` and `scale`, of `sample_shape` followed by the batch's.
---```lua
---tg.distributions.Normal(tg.param(0), 1):rsample({ 3 }).stop_gradient --> false
---```
---@param ... tg.Sizes|table `sample_shape` and `generator`
---@return tg.Tensor
function Normal:rsample(...)
  local shape, generator = common.sample_shape("sample", self.batch_shape, ...)
  local options = { dtype = self.loc.dtype, generator = generator }
  return self.loc
    + random.randn(shape, options, stand_ins.among(self.scale) or self.loc) * self.scale
end

---As `rsample`, but off the tape.
---```lua
---tg.distributions.Normal(tg.zeros(2), 1):sample({ 5 }).shape --> [5, 2]
---```
---@param ... tg.Sizes|table `sample_shape` and `generator`
---@return tg.Tensor
function Normal:sample(...) return tg.no_grad(Normal.rsample, self, ...) end

---@param who string
---@param normal tg.Normal
---@param value tg.Operand
---@return tg.Tensor
local function standardized(who, normal, value)
  return (operands.tensor(who, value, normal.loc) - normal.loc) / normal.scale
end

---The logarithm of the density at `value`.
---```lua
---tg.distributions.Normal(0, 1):log_prob(0) --> -0.9189
---```
---@param value tg.Operand
---@return tg.Tensor
function Normal:log_prob(value)
  return standardized("log_prob", self, value):square() * -0.5
    - self.scale:log()
    - gaussian.LOG_ROOT_TURN
end

---The probability of a sample below `value`.
---```lua
---tg.distributions.Normal(0, 1):cdf(1) --> 0.8413
---```
---@param value tg.Operand
---@return tg.Tensor
function Normal:cdf(value) return gaussian.cdf(standardized("cdf", self, value)) end

---The inverse of `cdf`.
---```lua
---tg.distributions.Normal(0, 1):icdf(0.975) --> 1.9600
---```
---@param share tg.Operand
---@return tg.Tensor
function Normal:icdf(share)
  local shares = operands.tensor("icdf", share, { dtype = "float64", device = self.loc.device })
  local dtype = tg.result_type(self.loc, share)
  return self.loc + gaussian.quantile(shares:to "float64"):to(dtype) * self.scale
end

---The entropy, in nats.
---```lua
---tg.distributions.Normal(0, 1):entropy() --> 1.4189
---```
---@return tg.Tensor
function Normal:entropy() return self.scale:log() + (0.5 + gaussian.LOG_ROOT_TURN) end

local metatable = common.kind("Normal", Normal, {
  mean = function(normal) return normal.loc end,
  mode = function(normal) return normal.loc end,
  stddev = function(normal) return normal.scale end,
  variance = function(normal) return normal.scale:square() end,
})

common.divergences[metatable] = function(p, q)
  local ratio = p.scale / q.scale
  return (ratio:square() + ((p.loc - q.loc) / q.scale):square() - 1) / 2 - ratio:log()
end

---Normal variables of mean `loc` and deviation `scale`, which broadcast. It has the fields `loc`,
---`scale`, `mean`, `mode`, `stddev`, `variance` and `batch_shape`. The values are checked, for which
---a GPU is waited for, unless `validate_args` is false.
---```lua
---tg.distributions.Normal(0, 3).variance --> 9.0
---```
---@param ... tg.Operand|table `loc`, `scale` and `validate_args`
---@return tg.Normal
function distributions.Normal(...)
  local who = "Normal"
  local loc, scale, validate_args = check.arguments(who, { "loc", "scale", "validate_args" }, ...)
  if loc == nil or scale == nil then check.fail(who, "needs loc and scale") end
  local dtype, is_plain =
    tg.result_type(loc, scale, 1.0), not (tg.is_tensor(loc) or tg.is_tensor(scale))
  local like = {
    dtype = dtype,
    device = (tg.is_tensor(loc) and loc or tg.is_tensor(scale) and scale or {}).device or "cpu",
  }
  loc, scale =
    operands.tensor(who, loc, like):to(dtype), operands.tensor(who, scale, like):to(dtype)
  local shape = tg.broadcast_shapes(loc.shape, scale.shape)
  common.validate(
    who,
    validate_args,
    function() return scale:gt(0) & ~loc:isnan() end,
    "every scale must be positive, and no loc NaN"
  )
  local self = { loc = loc:expand(shape), scale = scale:expand(shape), batch_shape = shape }
  common.is_plain[self] = is_plain
  return setmetatable(self, metatable)
end
