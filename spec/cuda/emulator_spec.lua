-- The emulated GPU catches the mistakes that are planted in emulator/blunders.cu.
local card = require "spec.cuda.card"
local native = require "tg.native"
local shell = require "spec.support.shell"

if not card.is_tested then return end
if not native.describe("cuda"):find "^emulated and watched" then return end

local ILLEGAL_INSTRUCTION, BREAKPOINT, SEGMENTATION_FAULT = 128 + 4, 128 + 5, 128 + 11

local function run(blunder)
  return shell.run_code(("package.loadlib(os.getenv 'TG_CUDA_PLUGIN', %q)()"):format(blunder))
end

describe("the emulated GPU #device", function()
  it("lets threads that wait share memory, and all store one value", function()
    assert.same({ output = "", errors = "", status = 0 }, run "none")
    assert.same({ output = "", errors = "", status = 0 }, run "same_stores")
  end)

  for _, case in ipairs {
    { "early_load", "races with a" },
    { "early_store", "races with a" },
    { "sum_across_blocks", "a load races with a store" },
    { "different_stores", "two stores race" },
    { "late_clearing", "a store races with an atomic" },
    { "stale_shared", "loads shared memory that it has not stored" },
    { "load_past_end", "outside the card's memory" },
    { "host_pointer", "outside the card's memory" },
  } do
    it("reports " .. case[1], function() assert.matches(case[2], run(case[1]).errors, 1, true) end)
  end

  it(
    "keeps its memory from the host",
    function() assert.equal(SEGMENTATION_FAULT, run("device_pointer").status) end
  )

  it("traps a signed overflow", function()
    local status = run("signed_overflow").status
    assert.is_true(status == ILLEGAL_INSTRUCTION or status == BREAKPOINT)
  end)
end)
