"""Deploying to MiniStack, an emulator of AWS that runs functions as real processes."""
