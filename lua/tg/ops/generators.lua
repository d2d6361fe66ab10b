-- Streams of random numbers. Each op that draws any number advances a generator's counter by one,
-- whatever its size or device.
local check = require "tg.base.check"
local define = require "tg.ops.define"
local native = require "tg.native"
local tracing = require "tg.tracing"

require "tg.ops.convert"
require "tg.ops.create"

---@class tg
local tg = define.functions
local ops = define.methods

local generators = {}

---A stream of random numbers of its own.
---@class tg.Generator
---@field package state tg.Tensor the seed and the counter
local Generator = { __name = "tg.Generator" }
Generator.__index = Generator

---Start again from a seed.
---```lua
---local generator = tg.Generator()
---generator:seed(7)
---tg.equal(generator:get_state(), tg.Generator(7):get_state()) --> true
---```
---@param seed integer
---@return tg.Generator self
function Generator:seed(seed)
  ---@type integer[]
  local state = { check.integer("seed", "the seed", seed), 0 }
  ops.copy_(self.state, state)
  return self
end

---A copy of the state, as an int64 tensor.
---```lua
---tg.Generator(7):get_state().dtype --> "int64"
---```
---@return tg.Tensor
function Generator:get_state() return self.state:clone() end

---Go back to a state from `get_state`.
---```lua
---local a, b = tg.Generator(1), tg.Generator(2)
---b:set_state(a:get_state())
---tg.equal(tg.rand({ 3 }, { generator = a }), tg.rand({ 3 }, { generator = b })) --> true
---```
---@param state tg.Tensor
function Generator:set_state(state)
  local valid = native.is_tensor(state)
    and state.dtype == "int64"
    and state.shape == self.state.shape
  check.expect(valid, "set_state", "the state", "one that get_state gave", state)
  self.state:copy_(state)
end

---Every generator, so that a checkpoint can draw the same numbers again.
---@type table<tg.Generator, true>
generators.all = setmetatable({}, { __mode = "k" })

---A generator for the `generator` option. Without a seed, it takes one from the clock.
---```lua
---local function draw() return tg.rand({ 3 }, { generator = tg.Generator(7) }) end
---tg.equal(draw(), draw()) --> true
---```
---@param seed? integer
---@return tg.Generator
function tg.Generator(seed)
  if not seed then tracing.decline "seeds a generator from the clock" end
  local generator = setmetatable({ state = tg.empty(2, { dtype = "int64" }) }, Generator)
  generators.all[generator] = true
  return generator:seed(seed or math.floor(native.clock() * 1e9))
end

local default = tg.Generator()

---The tensor that an op draws from and advances: that of `generator`, or of the default one.
---@param generator? tg.Generator
---@return tg.Tensor
function generators.state_of(generator) return (generator or default).state end

---Seed the default generator.
---```lua
---tg.seed(7)
---tg.equal(tg.rand(3), tg.rand({ 3 }, { generator = tg.Generator(7) })) --> true
---```
---@param seed integer
function tg.seed(seed) default:seed(seed) end

---The default generator's state.
---```lua
---tg.get_rng_state().dtype --> "int64"
---```
---@return tg.Tensor
function tg.get_rng_state() return default:get_state() end

---Restore the default generator's state.
---```lua
---local state, first = tg.get_rng_state(), tg.rand(3)
---tg.set_rng_state(state)
---tg.equal(tg.rand(3), first) --> true
---```
---@param state tg.Tensor
function tg.set_rng_state(state) default:set_state(state) end

---Raise unless `value` is a generator or nil.
---@param who string
---@param value any
---@return tg.Generator?
function generators.check(who, value)
  check.expect(value == nil or generators.all[value], who, "generator", "a tg.Generator", value)
  return value
end

---@param x tg.Tensor
---@return boolean
function generators.is_state(x)
  for generator in pairs(generators.all) do
    if generator.state == x then return true end
  end
  return false
end

return generators
