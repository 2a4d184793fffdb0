format: toolkit/freshness
version: 2
projects:
- wrenshire
tables:
  raw.bus_arrivals:
    column: recorded_at
    warn_after: 1d
    error_after: 2d
  raw.repair_requests:
    column: logged_at
    schedule:
      rhythm: office hours
      due: every 1h15m, Mon-Fri 09:00-17:00
      warn_when_overdue: 2h15m
      fail_when_overdue: 4h30m
    timezone: Europe/London
    holidays: GB-ENG
    where: trade <> 'none'
    detected:
      column: logged_at
      encoding: timestamp
      dbt_node: source.wrenshire.raw.repair_requests
  raw.rent_payments:
    column: null
  raw.wards:
    column: null
    because: static
  raw.dropped:
    column: loaded_at
