-- NVIDIA GPUs.
local check = require "tg.base.check"
local native = require "tg.native"

---@class tg.cuda
local cuda = {}

---Whether tensors can go to "cuda". If not, asking for the device raises the reason.
---```lua
---local device = tg.cuda.is_available() and "cuda" or "cpu"
---tg.ones({ 2 }, { device = device }):sum() --> 2.0
---```
---@return boolean
function cuda.is_available() return native.describe "cuda" ~= nil end

---How many GPUs can be used. This opens each of them.
---```lua
---for index = 0, tg.cuda.device_count() - 1 do print("cuda:" .. index) end
---```
---@return integer
function cuda.device_count()
  local count = 0
  while native.describe("cuda:" .. count) do
    count = count + 1
  end
  return count
end

---Let float32 matrix products and convolutions on a GPU round their inputs to 11 bits, which is
---several times faster. It is off at first.
---```lua
---if tg.cuda.is_available() then tg.cuda.allow_tf32(true) end
---```
---@param allowed boolean
---@param device? string "cuda" by default
function cuda.allow_tf32(allowed, device)
  check.expect(type(allowed) == "boolean", "allow_tf32", "the switch", "true or false", allowed)
  native.set_tf32(device or "cuda", allowed)
end

---@param name string
---@return string? advice
local function find_in_tg(name) return rawget(require "tg", name) and "; use tg." .. name end

return setmetatable(cuda, {
  __index = function(_, name) check.no_member("tg.cuda", name, cuda, find_in_tg) end,
})
