select
    wards.ward_code,
    wards.ward_name,
    wards.population,
    repairs.requests as repair_requests,
    buses.boardings as bus_boardings,
    clinics.visits as clinic_visits
from {{ ref('places__wards') }} as wards
join {{ ref('repairs__by_ward') }} as repairs on repairs.ward_code = wards.ward_code
join {{ ref('buses__by_ward') }} as buses on buses.ward_code = wards.ward_code
join {{ ref('clinics__by_ward') }} as clinics on clinics.ward_code = wards.ward_code
