{{ config(location=lake_path('transport', key='domain_name')) }}

select
    arrivals.*,
    routes.route_name,
    routes.operator
from {{ ref('buses__arrivals') }} as arrivals
join {{ ref('buses__routes') }} as routes on routes.route_id = arrivals.route_id
