version: 2
groups:
- name: housing
  description: Council homes, their rents and their repairs.
  owner:
    name: Housing data team
    email: housing-data@example.org

- name: transport
  description: Buses, parking and journeys.
  owner:
    name: Transport data team
    email: transport-data@example.org

- name: education
  description: Schools and attendance.
  owner:
    name: Education data team
    email: education-data@example.org
