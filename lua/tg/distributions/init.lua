-- tg.distributions: random variables with differentiable densities.
local check = require "tg.base.check"
local common = require "tg.distributions.common"

require "tg.distributions.categorical"
require "tg.distributions.normal"

---@class tg.distributions
local distributions = common.distributions

---@param distribution table
---@return tg.Tensor
local function parameter_of(distribution)
  return rawget(distribution, "loc") or rawget(distribution, "probs") or distribution.logits
end

---The Kullback-Leibler divergence of `p` from `q`, two distributions of one kind whose batches
---broadcast.
---```lua
---local Normal = tg.distributions.Normal
---tg.distributions.kl_divergence(Normal(0, 1), Normal(1, 1)) --> 0.5000
---```
---@param p tg.Categorical|tg.Normal
---@param q tg.Categorical|tg.Normal
---@return tg.Tensor
function distributions.kl_divergence(p, q)
  local divergence = common.divergences[getmetatable(p)]
  if not divergence or getmetatable(p) ~= getmetatable(q) then
    check.fail("kl_divergence", "needs two distributions of one kind")
  end
  return divergence(common.beside(p, parameter_of(q)), common.beside(q, parameter_of(p)))
end

return check.members("tg.distributions", distributions)
