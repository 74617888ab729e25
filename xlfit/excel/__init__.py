"""The Excel add-in: its entry point, sources, builder, installer and diagnosis."""
