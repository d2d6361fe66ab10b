-- What the distributions share.
local check = require "tg.base.check"
local native = require "tg.native"
local tree = require "tg.base.tree"

local common = {}

---@class tg.distributions
common.distributions = {}

---For each kind's metatable, the function that `kl_divergence` calls.
---@type table<any, function>
common.divergences = {}

---Those that were made from numbers and lists, and so belong to no device.
---@type table<table, boolean>
common.is_plain = setmetatable({}, { __mode = "k" })

---A plain distribution goes to the device of a tensor that it meets.
---@generic T: table
---@param distribution T
---@param other any
---@return T
function common.beside(distribution, other)
  if not (common.is_plain[distribution] and native.is_tensor(other)) or other.device == "cpu" then
    return distribution
  end
  local moved = {}
  for key, value in pairs(distribution) do
    moved[key] = native.is_tensor(value) and value:to(other.device) or value
  end
  return setmetatable(moved, getmetatable(distribution))
end

---The metatable of a kind of distribution. A field in `derived` is computed on each use, so it is
---recorded if that use is.
---@param name string
---@param methods table<string, function>
---@param derived table<string, fun(distribution: any): any>
---@return table
function common.kind(name, methods, derived)
  local metatable, members = { __name = "tg." .. name }, {}
  for _, key in ipairs(tree.sorted_keys(methods)) do
    members[key] = function(self, ...)
      check.receiver(getmetatable(self) == metatable, key, "a distribution", self)
      return methods[key](common.beside(self, (...)), ...)
    end
  end
  check.members(name, members)
  function metatable.__index(self, key)
    if derived[key] then return derived[key](self) end
    return members[key]
  end
  local text = name .. "(batch_shape = %s)"
  function metatable.__tostring(self) return text:format(self.batch_shape) end
  return metatable
end

---Read the arguments of `sample`.
---@param who string
---@param batch_shape tg.Shape
---@param ... any
---@return integer[] shape that of the samples, followed by the batch's
---@return tg.Generator? generator
function common.sample_shape(who, batch_shape, ...)
  local sizes, generator = check.arguments(who, { "sample_shape", "generator" }, ...)
  local shape = native.make_shape(who, sizes or {}):totable()
  return table.move(batch_shape:totable(), 1, #batch_shape, #shape + 1, shape), generator
end

---Raise unless `holds()` is true everywhere, or the script has asked for no check.
---@param who string
---@param validate_args any
---@param holds fun(): tg.Tensor
---@param fault string
function common.validate(who, validate_args, holds, fault)
  check.flag(who, "validate_args", validate_args)
  if validate_args ~= false and not holds():all():item() then check.fail(who, "%s", fault) end
end

return common
