-- The least that a step can cost on EmuHawk: four frames and one screenshot, with no request.
while true do
  comm.socketServerResponse()
  for _ = 1, 200 do
    for _ = 1, 4 do
      emu.frameadvance()
    end
    comm.socketServerScreenShot()
  end
end
