-- The least that a step can cost on EmuHawk: four frames and one screenshot.
-- A request is the number of steps to make.
while true do
  for _ = 1, tonumber(comm.socketServerResponse()) or os.exit() do
    for _ = 1, 4 do
      emu.frameadvance()
    end
    comm.socketServerScreenShot()
  end
end
