format: toolkit/freshness
version: 1
tables:
  raw.bus_arrivals:
    column: recorded_at
    warn_after: 1d
    error_after: 2d
  raw.repair_requests:
    column: logged_at
    warn_after: 2d21h
    error_after: 3d
    timezone: Europe/London
    holidays: GB-ENG
    where: trade <> 'none'
  raw.rent_payments:
    column: null
  raw.dropped:
    column: loaded_at
