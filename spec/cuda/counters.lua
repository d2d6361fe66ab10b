-- What the emulated GPU counts: allocations, synchronizations, lone launches and library calls.
local assert = require "luassert"
local native = require "tg.native"

local counters = {}

-- Nil on a real card.
function counters.read(what) return tonumber(native.describe("cuda"):match("(%d+) " .. what)) end

-- Calls `f`, and where it can checks how often that called cuDNN, cuSOLVER and cuBLAS's products.
function counters.expect_calls(calls, f, ...)
  local before = counters.read "library calls"
  f(...)
  if before then assert.equal(calls, counters.read "library calls" - before) end
end

return counters
