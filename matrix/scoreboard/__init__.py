"""The scoreboard: what harm each sandbox lets happen, and what work it lets be done."""
