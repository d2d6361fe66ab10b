-- Limiting gradients in place. On one device, nothing is read back.
local check = require "tg.base.check"
local dtypes = require "tg.base.dtypes"
local tg = require "tg"
local tree = require "tg.base.tree"

---@class tg.optim
local optim = require "tg.optim.members"

---The gradients of those parameters that have one, each once and off the tape.
---@param who string
---@param params any
---@param limit any
---@return tg.Tensor[]
local function gradients_of(who, params, limit)
  params = tg.is_tensor(params) and { params } or params
  local is_list = tree.is_plain(params)
  check.expect(is_list, who, "params", "a list of tensors, such as model:parameters()", params)
  check.expect(type(limit) == "number" and limit >= 0, who, "the limit", "at least 0", limit)
  local gradients, seen = {}, {}
  for i = 1, check.list_length(params) do
    local parameter = params[i]
    if not tg.is_tensor(parameter) then check.tensor(who, parameter, "parameter " .. i) end
    local gradient = not seen[parameter] and parameter.grad
    if gradient then
      gradients[#gradients + 1], seen[parameter] = gradient:detach(), true
      gradient:free() -- so that zero_grad hands its memory straight back
    end
  end
  return gradients
end

---@param gradients tg.Tensor[]
---@param p number
---@return tg.Tensor
local function joint_norm(gradients, p)
  local norms, options, device = {}, { p = p }, gradients[1].device
  for i, gradient in ipairs(gradients) do
    local wide <close> = dtypes.is_half(gradient.dtype) and gradient:to "float32"
    norms[i] = gradient:numel() > 0 and (wide or gradient):norm(options):to(device)
      or tg.zeros({}, { device = device })
  end
  return tg.stack(norms):norm(options)
end

---Scale gradients in place so that their joint norm is at most `limit`. `norm_type` is 2 by default.
---With `error_if_nonfinite`, a norm that is infinite or NaN raises, for which a GPU is waited for.
---```lua
---local w = tg.param { 3, 4 }
---w:square():sum():backward()
---tg.optim.clip_grad_norm({ w }, 1), w.grad --> 10.0  [0.6000, 0.8000] float32 [2]
---```
---@param params tg.Tensor[]|tg.Tensor
---@param limit number
---@param ... number|boolean|table `norm_type` and `error_if_nonfinite`
---@return tg.Tensor norm the joint norm before scaling
function optim.clip_grad_norm(params, limit, ...)
  local who = "clip_grad_norm"
  local p, must_be_finite = check.arguments(who, { "norm_type", "error_if_nonfinite" }, ...)
  check.expect(p == nil or type(p) == "number" and p > 0, who, "norm_type", "positive", p)
  check.flag(who, "error_if_nonfinite", must_be_finite)
  local gradients = gradients_of(who, params, limit)
  if not gradients[1] then return tg.zeros {} end
  local norm = joint_norm(gradients, p or 2)
  if must_be_finite and not norm:isfinite():item() then
    check.fail(who, "the gradients' norm is %s", norm:item())
  end
  local scale = (limit / (norm + 1e-6)):clamp_max_(1)
  for _, gradient in ipairs(gradients) do
    gradient:mul_(scale:to(gradient.device)):free()
  end
  return norm
end

---Clamp every element of the gradients, in place, to within `limit` of zero.
---```lua
---local w = tg.param { 1, 4 }
---w:square():sum():backward()
---tg.optim.clip_grad_value({ w }, 5)
---w.grad --> [2.0, 5.0] float32 [2]
---```
---@param params tg.Tensor[]|tg.Tensor
---@param limit number
function optim.clip_grad_value(params, limit)
  for _, gradient in ipairs(gradients_of("clip_grad_value", params, limit)) do
    gradient:clamp_(-limit, limit):free()
  end
end
