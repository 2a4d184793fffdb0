version: 2
models:
- name: tenancies__agreements
  description: One row for each tenancy, past or present.

- name: rents__accounts
  description: One rent account for each current tenancy.
  columns:
  - name: balance
    description: Four weeks' rent less payments, in pounds.

- name: rents__support_cases
  description: Accounts far enough behind to be offered support.
  columns:
  - name: charge
    description: The weekly charge quoted to the tenant, in pounds.

- name: repairs__damp_and_mould
  description: Escalated damp repairs, which public health follows up.
  columns:
  - name: tenancy_id
    description: The tenancy of the affected home.

- name: buses__route_arrivals
  description: Arrivals with the details of their route.
  columns:
  - name: operator
    description: The company that runs the route.

- name: attendance__absences
  description: One row for each morning that a pupil was absent.
  columns:
  - name: absent_on
    description: The school day that the mark is for.

- name: attendance__returns
  description: Attendance for each school.
  columns:
  - name: attendance_rate
    description: The share of marks that are present, from 0 to 1.

- name: clinics__waits
  description: Typical waits at clinics.
  latest_version: 2
  versions:
  - v: 1
  - v: 2

- name: places__wards
  description: Wards with their districts. Every by-ward report starts here.

- name: council_scorecard
  description: The cabinet's one-page view of each ward.
