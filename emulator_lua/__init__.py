"""Holds bridge.lua, the script that runs inside BizHawk."""
