-- The GPU under test, if there is one, and what it counts.
local assert = require "luassert"
local expect = require "spec.support.expect"
local native = require "tg.native"
local tg = require "tg"

local card = { is_tested = expect.device:find "^cuda" ~= nil }

card.is_emulated = card.is_tested and native.describe("cuda"):find "^emulated" ~= nil

-- Only the emulator counts allocations, synchronizations, lone launches and library calls. Fused
-- kernels and graph launches are nil until the first of either.
function card.count(what) return tonumber(native.describe("cuda"):match("(%d+) " .. what)) end

-- Calls `f`, and where it can checks how often that called cuDNN, cuSOLVER and cuBLAS's products.
function card.expect_calls(calls, f, ...)
  local before = card.count "library calls"
  f(...)
  if before then assert.equal(calls, card.count "library calls" - before) end
end

-- A build with sanitizers keeps no freed blocks.
function card.reuses_memory()
  tg.empty({ 1 }, { device = "cuda" }):free()
  return tg.memory("cuda").cached > 0
end

return card
