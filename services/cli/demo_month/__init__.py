"""A made-up month in the example offices, which `repasse console --demo` opens on."""
