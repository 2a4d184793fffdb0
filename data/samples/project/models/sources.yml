version: 2
sources:
- name: raw
  schema: raw
  tables:
  - name: tenancies
    description: Council tenancies, loaded each night.
    external:
      location: s3://wrenshire-landing/domain=housing/table_name=tenancies/
    config:
      loaded_at_field: _loaded_at
      freshness:
        warn_after:
          count: 24
          period: hour
        error_after:
          count: 48
          period: hour
    columns:
    - name: tenancy_ref
      description: The tenancy's reference, as printed on the agreement.
    - name: weekly_rent
      description: Rent for one week, in pounds.
    - name: starts_on
      description: The first day of the tenancy.
  - name: rent_payments
    description: Rent received, from the bank's daily file.
    external:
      location: s3://wrenshire-landing/domain=housing/table_name=rent_payments/
    columns:
    - name: amount
      description: The size of one payment, in pounds.
    - name: received
      description: When the bank reported the payment.
  - name: repair_requests
    description: Repairs logged by the contact centre in office hours.
    external:
      location: s3://wrenshire-landing/domain=housing/table_name=repair_requests/
    config:
      loaded_at_field: logged_at
      freshness:
        warn_after:
          count: 12
          period: hour
        error_after:
          count: 24
          period: hour
    columns:
    - name: request_id
      description: The job number given to the tenant.
    - name: logged_at
      description: When the contact centre logged the request.
  - name: bus_arrivals
    description: Boardings counted at bus stops, sent every hour.
    external:
      location: s3://wrenshire-landing/domain=transport/table_name=bus_arrivals/
    config:
      loaded_at_field: recorded_at
      freshness:
        warn_after:
          count: 24
          period: hour
        error_after:
          count: 48
          period: hour
    columns:
    - name: arrival_id
      description: Identifies one bus calling at one stop.
    - name: boardings
      description: People who boarded at this arrival.
    - name: recorded_at
      description: When the counter reported the arrival.
  - name: bus_routes
    description: The supported bus routes.
    columns:
    - name: route_name
      description: The route as shown on the front of the bus.
  - name: parking_sessions
    description: Pay-and-display tickets, as they are sold.
    columns:
    - name: ticket_no
      description: The number printed on the ticket.
    - name: fee
      description: The standard charge, in pounds.
    - name: surcharge
      description: The extra charge for high emissions, in pounds.
  - name: schools
    description: The county's schools.
    columns:
    - name: school_id
      description: The school's number in the county register.
    - name: name
      description: The school's registered name.
  - name: school_attendance
    description: Morning register marks, for each school day.
    external:
      location: s3://wrenshire-landing/domain=education/table_name=school_attendance/
    config:
      loaded_at_field: cast(attendance_date as timestamp)
      freshness:
        warn_after:
          count: 24
          period: hour
        error_after:
          count: 48
          period: hour
    columns:
    - name: pupil_id
      description: A pseudonym that stays with a pupil across schools.
    - name: gender
      description: The pupil's gender, as given at enrolment.
  - name: clinic_visits
    description: Walk-in visits to community clinics.
    columns:
    - name: minutes_waited
      description: Minutes from check-in until this patient was seen.
    - name: service
      description: The service that the patient came for.
  - name: bin_collections
    description: Weighbridge totals for each round, sent on Mondays.
    config:
      loaded_at_field: weighed_at
      freshness:
        warn_after:
          count: 24
          period: hour
        error_after:
          count: 48
          period: hour
    columns:
    - name: tonnes
      description: The weight of one round's load, in tonnes.
  - name: flood_claims
    description: Claims on the flood relief fund, which has not opened yet.
    columns:
    - name: amount
      description: The amount of one claim, in pounds.
  - name: wards
    description: The county's electoral wards.
    columns:
    - name: code
      description: The ward's three-character code.
    - name: population
      description: Residents at the last census.
