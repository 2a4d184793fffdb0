"""Plans and receipts: writes changes, and takes them back."""
